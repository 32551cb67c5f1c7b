fixtures:
  - urlPattern: "/lines$"
    method: "GET"
    status: 200
    contentType: "application/x-ndjson"
    file: "0002-lines.ndjson"
    waitsMs:
      - 35
      - 0
