// Usage: node google-genai.mjs MODULE DIALECT URL
const [module, dialect, baseUrl] = process.argv.slice(2);
const { GoogleGenAI } = await import(module);

const client = new GoogleGenAI({ vertexai: false, apiKey: "dummy", httpOptions: { baseUrl } });
if (dialect === "gemini") {
  const chunks = await client.models.generateContentStream({ model: "any", contents: "Hi" });
  for await (const { text } of chunks) process.stdout.write(text ?? "");
} else {
  for await (const event of await client.interactions.create({ model: "any", input: "Hi", stream: true })) {
    if (event.event_type === "error") throw new Error(event.error.message);
    if (event.delta?.type === "text") process.stdout.write(event.delta.text);
  }
}
