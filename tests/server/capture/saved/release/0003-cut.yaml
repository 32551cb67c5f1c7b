fixtures:
  - urlPattern: "/cut$"
    method: "GET"
    status: 200
    contentType: "text/event-stream"
    file: "0003-cut.sse"
    waitsMs:
      - 19
      - 0
    end: abort
