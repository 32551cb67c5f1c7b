# yaml-language-server: $schema=profile.schema.json
# Finds a server that sends no heartbeats, and a client that cannot resume without them. A stream
# that is silent for 2 s is reset. Real load balancers wait for 30 s or more, but a test should not.
seed: 42
rules:
  - {fault: close, idleMs: 2000, end: reset, optional: true}
