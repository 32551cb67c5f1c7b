seed: 5
extends: bad-json
rules:
  - {fault: split, at: random, gapMs: 0, probability: 0.5}
  - {name: gate, fault: stall, onNth: 2, attempt: 1, ms: 20, heartbeatMs: 15}
  - {fault: replay, last: 1}
  - {fault: truncate, onNth: 4, at: utf8, end: abort, attempt: 1}
sse:
  drops: [{urlPattern: /chat, probability: 0.2}]
fixtures: [{file: 0001-chat.sse}]
