fixtures:
  - end: clean  # the recording has all of it
    urlPattern: "/chat$"
    method: "GET"
    status: 200
    contentType: "text/event-stream"
    file: "0001-chat.sse"
    responseHeaders: {"Retry-After": "1"}
    waitsMs:
      - 0
      - 0
      - 0
      - 0
