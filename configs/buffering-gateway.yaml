# yaml-language-server: $schema=profile.schema.json
# Finds a client that expects one event a read, or loses what arrives in the same read as the
# last event. Events are held for up to 5 s and sent together.
seed: 42
rules:
  - {fault: coalesce, maxWaitMs: 5000}
