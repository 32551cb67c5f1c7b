"""Published clients, and what it takes to run `sse-chaos check` on them."""
