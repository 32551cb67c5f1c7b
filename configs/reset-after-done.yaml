# yaml-language-server: $schema=profile.schema.json
# Finds a client that lets a network error after the last event turn success into failure.
# A client that hangs up at the last event is right and never meets the reset, so that is optional.
# The delay is not, so a test still fails if its stream has no such event.
seed: 42
rules:
  - {fault: close, kind: done, end: reset, settleMs: 250, optional: true}
  - {fault: delay, kind: done, delayMs: 20}
