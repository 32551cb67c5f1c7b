# yaml-language-server: $schema=profile.schema.json
# Finds a client that does not notice missing events. About one in seven is lost, never the first.
seed: 1
rules:
  - {fault: drop, afterN: 1, probability: 0.15}
