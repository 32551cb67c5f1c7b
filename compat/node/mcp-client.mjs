import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const client = new Client({ name: "any", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(`${process.argv[2]}/mcp`)));
const { content } = await client.callTool({ name: "answer", arguments: {} });
console.log(content[0].text);
await client.close();
