# yaml-language-server: $schema=profile.schema.json
# Finds a chat page that shows no progress while it waits, or offers no retry when text is lost.
# Text comes 750 ms late, and 15% of it never comes.
seed: 42
rules:
  - {fault: drop, kind: text_delta, probability: 0.15}
  - {fault: delay, kind: text_delta, delayMs: 750}
