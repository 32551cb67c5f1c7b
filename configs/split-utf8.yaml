# yaml-language-server: $schema=profile.schema.json
# Finds a client that decodes each chunk alone, and so garbles a character cut in two.
seed: 42
rules:
  - {fault: split, at: utf8}
