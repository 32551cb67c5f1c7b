# yaml-language-server: $schema=profile.schema.json
# Finds a client that takes a chunk for a record, and so parses half of one.
seed: 42
rules:
  - {fault: split, at: [field, middle, blank-line], firstN: 10}
  - {fault: split, at: random, afterN: 10, probability: 0.25}
