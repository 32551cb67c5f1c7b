fixtures:
  - urlPattern: "/chat$"
    method: "GET"
    status: 200
    contentType: "text/event-stream"
    file: "0001-chat.sse"
    waitsMs:
      - 0
      - 0
      - 0
      - 0
