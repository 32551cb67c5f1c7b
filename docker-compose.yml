# The demo chat app with the sidecar in front of it, at http://127.0.0.1:8080/chat:
#   SSE_CHAOS_PROFILE=dropped-events docker compose up --build
services:
  app:
    build: .
    entrypoint: [python, -m, sse_chaos.demo]
    command: [--host, 0.0.0.0, --port, "3000"]
    ports:
      - 127.0.0.1:3000:3000
    # The image's own check is for the proxy.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/chat')"]
      interval: 2s

  sidecar:
    build: .
    environment:
      SSE_CHAOS_UPSTREAM: http://app:3000
      # A ready profile's name, or /profiles/FILE for a file of yours in ./configs. Empty: no faults.
      SSE_CHAOS_PROFILE: ${SSE_CHAOS_PROFILE:-}
    volumes:
      - ./configs:/profiles:ro
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      app: { condition: service_healthy }
