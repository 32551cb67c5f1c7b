import { registerChaosCommands } from "sse-chaos/cypress";

// A test fails if one of its faults never happened.
registerChaosCommands({ strict: true });
