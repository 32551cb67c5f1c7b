import { registerChaosCommands } from "sse-chaos/cypress";

registerChaosCommands({ strict: false });
