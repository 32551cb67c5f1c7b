# .github/workflows/test.yml
name: test
on: [push, pull_request]

jobs:
  browser:
    runs-on: ubuntu-latest
    services:
      sse-chaos:
        # Services start before the checkout: build the Dockerfile, push it to your own registry,
        # and name the image in this repository variable.
        image: ${{ vars.SSE_CHAOS_IMAGE }}
        env:
          # The app runs on the runner, and must listen on 0.0.0.0 for the container to reach it.
          SSE_CHAOS_UPSTREAM: http://host.docker.internal:3000
        ports:
          - 127.0.0.1:8080:8080
        options: --add-host host.docker.internal:host-gateway
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: npm ci
      - run: npx playwright install --with-deps chromium
      # The config's webServer starts the app on port 3000, and its baseURL is SSE_CHAOS_URL.
      - run: npx playwright test
        env:
          SSE_CHAOS_URL: http://127.0.0.1:8080
