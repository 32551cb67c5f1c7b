import { AgentCard, SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const supportedInterfaces = [{ url: process.argv[2], protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
const card = AgentCard.fromJSON({ name: "any", supportedInterfaces, capabilities: { streaming: true } });
const client = await new ClientFactory().createFromAgentCard(card);
const message = { messageId: "1", role: "ROLE_USER", parts: [{ text: "Hi" }] };
for await (const { payload } of client.sendMessageStream(SendMessageRequest.fromJSON({ message }))) {
  if (payload.$case === "artifactUpdate") process.stdout.write(payload.value.artifact.parts[0].content.value);
}
