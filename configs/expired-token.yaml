# yaml-language-server: $schema=profile.schema.json
# Finds a client that does not renew its token, or tries the old one for ever. The first request
# with an Authorization header gets a 401.
seed: 42
rules:
  - fault: respond
    hasHeaders: {Authorization: "*"}
    limit: 1
    status: 401
    responseHeaders: {WWW-Authenticate: Bearer error="invalid_token"}
    bodyJson: {error: {type: authentication_error, message: The token has expired.}}
