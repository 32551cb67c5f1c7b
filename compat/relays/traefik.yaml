http:
  routers:
    all: { rule: "PathPrefix(`/`)", service: provider }
  services:
    provider:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:@PROVIDER@" }]
