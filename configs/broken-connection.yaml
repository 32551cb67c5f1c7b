# yaml-language-server: $schema=profile.schema.json
# Finds a client that loses the text so far, or cannot resume, when the network fails. Once, a
# connection is reset after five events.
seed: 42
rules:
  - {fault: close, onNth: 5, limit: 1, end: reset, settleMs: 250}
