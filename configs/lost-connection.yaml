# yaml-language-server: $schema=profile.schema.json
# Finds a page that recovers one broken stream, but not all of them at once. Once, the whole
# connection goes down after five events; on HTTP/2, every request on it fails.
seed: 42
rules:
  - {fault: close, onNth: 5, limit: 1, end: disconnect, settleMs: 250}
