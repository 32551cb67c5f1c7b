# yaml-language-server: $schema=profile.schema.json
# Finds a client that gives up, or forgets its place, when a resume fails. Once, a connection is
# reset after five events; the first request with a Last-Event-ID header is refused.
seed: 42
rules:
  - {fault: close, onNth: 5, limit: 1, end: reset, settleMs: 250}
  - {fault: refuse, hasHeaders: {Last-Event-ID: "*"}, limit: 1}
