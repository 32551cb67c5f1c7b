# yaml-language-server: $schema=profile.schema.json
# Finds a client that ignores an error reported inside a 200 response. Once, after five events,
# a stream says in its own dialect that the server is overloaded, and ends.
seed: 42
rules:
  - {fault: error, error: overloaded, onNth: 5, limit: 1}
