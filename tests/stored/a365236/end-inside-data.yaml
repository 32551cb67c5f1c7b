# When the body ends inside an event's data, the client prints the unfinished event.
# Wire: retry: 100\nid: 1\ndata: {"text":"Grüße"}\n\nid: 2\ndata: {"text":"[end]
# Expected: no more than '{"text":"Grüße"}\n'
# Actual: exit 0 and '{"text":"Grüße"}\n{"text":"\n'
# Standard: Requires it. An event that has not had its blank line at the end is discarded.
seed: 1
fixtures:
- events:
  - raw: "retry: 100\nid: 1\ndata: {\"text\":\"Grüße\"}\n\n"
  - raw: "id: 2\ndata: {\"text\":\" señor\"}\n\n"
  - raw: "id: 3\ndata: {\"text\":\" 東京\"}\n\n"
  onReconnect: last-event-id
  waitsMs: [100, 20, 20]
rules:
- {fault: truncate, onNth: 2, keep: 21, end: clean}
