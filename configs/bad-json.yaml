# yaml-language-server: $schema=profile.schema.json
# Finds a client that crashes or hangs on one event that it cannot parse. Once, the third event
# of a stream holds malformed JSON.
seed: 42
rules:
  - {fault: corrupt, strategy: malformed-json, onNth: 3, limit: 1}
