# yaml-language-server: $schema=profile.schema.json
# Finds a client with no timeout between events. Once, a stream goes silent after five events and
# stays open until it is released.
seed: 42
rules:
  - {fault: stall, onNth: 5, when: after, limit: 1}
