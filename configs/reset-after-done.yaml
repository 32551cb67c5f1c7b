# yaml-language-server: $schema=profile.schema.json
# Finds a client that lets a network error after the last event turn success into failure.
seed: 42
rules:
  - {fault: close, kind: done, end: reset, settleMs: 250}
