# yaml-language-server: $schema=profile.schema.json
# Finds a client that cannot read gzip, or that gives up when nothing comes until the end. Every
# answer is gzipped, and held until it is complete.
seed: 42
rules:
  - {fault: compress, flush: false}
