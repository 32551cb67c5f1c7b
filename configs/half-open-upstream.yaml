# yaml-language-server: $schema=profile.schema.json
# Finds a server that cannot serve a retry while it believes that the first stream is still open.
# Once, the client's connection is reset after five events, and the upstream is not told for 30 s.
seed: 42
rules:
  - {fault: close, onNth: 5, limit: 1, end: reset, settleMs: 250, keepUpstreamMs: 30000}
