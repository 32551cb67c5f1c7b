# yaml-language-server: $schema=profile.schema.json
# Finds a client that reads an error response as a stream, or ignores Retry-After. The first POST
# gets a 429.
seed: 42
rules:
  - fault: respond
    method: POST
    limit: 1
    status: 429
    responseHeaders: {Retry-After: "1"}
    bodyJson: {error: {type: rate_limit_error, message: Too many requests.}}
