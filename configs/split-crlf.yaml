# yaml-language-server: $schema=profile.schema.json
# Finds a client that takes a CR and an LF in different chunks for two line endings, and so
# ends a record early.
seed: 42
rules:
  - {fault: reframe, newline: crlf, multiline: true}
  - {fault: split, at: crlf, firstN: 5}
