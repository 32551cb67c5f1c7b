# The app, the sidecar in front of it, and Playwright:
#   docker compose run --build --rm tests; docker compose down
services:
  # The demo chat app. Put your own here.
  app:
    build: ../..
    entrypoint: [python, -m, sse_chaos.demo]
    command: [--host, 0.0.0.0, --port, "3000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/chat')"]
      interval: 1s
      retries: 30

  # The sidecar and the tests share the app's network, so everything is at localhost. A dev server
  # such as Vite refuses any other Host, and browsers treat only localhost as a secure context.
  sidecar:
    build: ../..
    network_mode: service:app
    environment:
      SSE_CHAOS_UPSTREAM: http://localhost:3000
    depends_on:
      app: { condition: service_healthy }

  tests:
    # The tag must match @playwright/test in ../playwright/package.json.
    image: mcr.microsoft.com/playwright:v1.66.1-noble
    network_mode: service:app
    init: true
    shm_size: 1gb
    environment:
      SSE_CHAOS_URL: http://localhost:8080
    volumes:
      - ../playwright:/source/examples/playwright:ro
      - ../../clients/js:/source/clients/js:ro
      - ./test-results:/results
    command:
      - sh
      - -ec
      - |
        cp -r /source /tmp/source
        cd /tmp/source/examples/playwright
        npm install
        npm test -- --output /results/playwright
    depends_on:
      sidecar: { condition: service_healthy }
