import "sse-chaos/cypress";
