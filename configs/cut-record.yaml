# yaml-language-server: $schema=profile.schema.json
# Finds a client that hands on the unfinished record at the end of a stream. Once, a stream ends
# in the middle of its fifth event.
seed: 42
rules:
  - {fault: truncate, onNth: 5, keep: 90%, limit: 1}
