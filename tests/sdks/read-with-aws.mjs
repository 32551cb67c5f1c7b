// Reads a stream with the AWS SDK from each URL, and prints the text and the error of each.

import {
  BedrockRuntimeClient,
  ConverseStreamCommand,
  InvokeModelWithResponseStreamCommand,
} from "@aws-sdk/client-bedrock-runtime";

const [call, ...endpoints] = process.argv.slice(2);
const modelId = "anthropic.claude-v9:0";

async function* texts(client) {
  if (call === "converse") {
    const { stream } = await client.send(new ConverseStreamCommand({ modelId, messages: [] }));
    for await (const event of stream) yield event.contentBlockDelta?.delta.text ?? "";
    return;
  }
  const asked = JSON.stringify({ anthropic_version: "bedrock-2023-05-31", messages: [] });
  const { body } = await client.send(new InvokeModelWithResponseStreamCommand({ modelId, body: asked }));
  for await (const { chunk } of body) yield JSON.parse(Buffer.from(chunk.bytes)).delta?.text ?? "";
}

async function read(endpoint) {
  const credentials = { accessKeyId: "made-up", secretAccessKey: "made-up" };
  const client = new BedrockRuntimeClient({ endpoint, credentials, region: "us-east-1", maxAttempts: 1 });
  let text = "";
  try {
    for await (const piece of texts(client)) text += piece;
    return [text, null];
  } catch (error) {
    return [text, `${error.name}: ${error.message}`];
  } finally {
    client.destroy();
  }
}

console.log(JSON.stringify(await Promise.all(endpoints.map(read))));
