// The code under test: a client of the demo chat.

async function ask(baseUrl) {
  const response = await fetch(`${baseUrl}/chat/stream`);
  const text = await response.text();
  if (!text.includes("event: done\n")) throw new Error("The answer is incomplete.");
  return text;
}

module.exports = { ask };
