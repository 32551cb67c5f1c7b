import { DefaultChatTransport } from "ai";

const transport = new DefaultChatTransport({ api: `${process.argv[2]}/api/chat` });
for await (const chunk of await transport.sendMessages({ chatId: "1", messages: [], trigger: "submit-message" })) {
  if (chunk.type === "error") throw new Error(chunk.errorText);
  if (chunk.type === "text-delta") process.stdout.write(chunk.delta);
  if (chunk.type === "tool-input-available") console.log(chunk.toolName, JSON.stringify(chunk.input));
}
