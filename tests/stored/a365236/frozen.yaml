seed: 5
settleMs: 250
rules:
- {name: drop-1.1, fault: drop, urlPattern: /chat, attempt: 1, onNth: 1}
- {name: gate.1, fault: stall, ms: 20, heartbeatMs: 15, when: before, attempt: 1, onNth: 2}
- name: split-1.1
  fault: split
  at: [2]
  gapMs: 0
  attempt: 1
  onNth: 2
- {name: drop-1.2, fault: drop, urlPattern: /chat, attempt: 1, onNth: 3}
- {name: drop-1.3, fault: drop, urlPattern: /chat, attempt: 1, onNth: 4}
- {name: replay-1.1, fault: replay, last: 1, attempt: 2}
- name: split-1.2
  fault: split
  at: [34]
  gapMs: 0
  attempt: 2
  onNth: 1
- {name: drop-1.4, fault: drop, urlPattern: /chat, attempt: 2, onNth: 3}
fixtures:
- contentType: text/event-stream; charset=utf-8
  events:
  - raw: "event: token\nid: 1\ndata: {\"text\": \"wörd 1\"}\n\n"
  - raw: "event: token\nid: 2\ndata: {\"text\": \"wörd 2\"}\n\n"
  - raw: "event: token\nid: 3\ndata: {\"text\": \"wörd 3\"}\n\n"
  - raw: "event: token\nid: 4\ndata: {\"text\": \"wörd 4\"}\n\n"
