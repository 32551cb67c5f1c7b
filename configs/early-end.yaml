# yaml-language-server: $schema=profile.schema.json
# Finds a client that takes any clean end for success. Once, a stream ends after five events.
seed: 42
rules:
  - {fault: close, onNth: 5, limit: 1}
