// Usage: node google-genai.mjs MODULE DIALECT URL
const [module, dialect, baseUrl] = process.argv.slice(2);
const { GoogleGenAI } = await import(module);

const client = new GoogleGenAI({ vertexai: false, apiKey: "dummy", httpOptions: { baseUrl, timeout: 10_000 } });
if (dialect === "gemini") {
  const chunks = await client.models.generateContentStream({ model: "any", contents: "Hi" });
  for await (const { text, functionCalls } of chunks) {
    process.stdout.write(text ?? "");
    for (const { name, args } of functionCalls ?? []) console.log(name, JSON.stringify(args));
  }
} else {
  for await (const event of await client.interactions.create({ model: "any", input: "Hi", stream: true })) {
    if (event.event_type === "error") throw new Error(event.error.message);
    if (event.delta?.type === "text") process.stdout.write(event.delta.text);
  }
}
// The timer of its timeout would keep Node running, and make it look like a slow reader.
process.stdout.write("", () => process.exit());
