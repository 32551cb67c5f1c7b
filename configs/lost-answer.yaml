# yaml-language-server: $schema=profile.schema.json
# Finds a retry that does the work twice. The first POST reaches the upstream, which gets 30 s to
# finish it, but the client gets a network error in place of the answer.
seed: 42
rules:
  - {fault: cut, method: POST, limit: 1, afterBytes: 0, end: reset, keepUpstreamMs: 30000}
