# yaml-language-server: $schema=profile.schema.json
# Finds a client that shows text twice when a server replays it. Once, a connection breaks after
# five events; the next stream starts with what the one before delivered.
seed: 42
rules:
  - {fault: close, onNth: 5, limit: 1, end: abort, settleMs: 250}
  - {fault: replay, limit: 1}
