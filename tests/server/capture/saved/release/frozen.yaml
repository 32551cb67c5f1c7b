seed: 3
rules:
- {name: drop-1.1, fault: drop, attempt: 2, onNth: 3}
- {name: drop-1.2, fault: drop, attempt: 2, onNth: 4}
- {name: drop-1.3, fault: drop, attempt: 2, onNth: 5}
- {name: drop-1.4, fault: drop, attempt: 2, onNth: 6}
- {name: drop-1.5, fault: drop, attempt: 2, onNth: 9}
- {name: drop-1.6, fault: drop, attempt: 2, onNth: 11}
fixtures:
- urlPattern: /chat
  intervalMs: 1
  contentType: text/event-stream; charset=utf-8
  events:
  - raw: "event: token\ndata: héllo\n\n"
  - raw: "event: token\ndata: world\n\n"
- urlPattern: /llm
  llm:
    text: Let me look.
    toolCall:
      name: weather
      arguments: {city: Oslo}
    dialect: openai-chat
