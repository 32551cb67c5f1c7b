// A chat page that handles `status` and `error` as the AI SDK's guides to `useChat` advise.

import { useChat } from "@ai-sdk/react";
import { useState } from "react";
import { createRoot } from "react-dom/client";

function Chat() {
  const { messages, sendMessage, status, error, regenerate } = useChat();
  const [question, setQuestion] = useState("");

  function ask(event) {
    event.preventDefault();
    sendMessage({ text: question });
    setQuestion("");
  }

  return (
    <main>
      {messages.map(({ id, role, parts }) => (
        <p key={id}>
          {role}: {parts.map((part) => part.type === "text" && part.text)}
        </p>
      ))}
      {error && (
        <p role="alert">
          Something went wrong. <button onClick={() => regenerate()}>Retry</button>
        </p>
      )}
      <form onSubmit={ask}>
        <input value={question} onChange={(event) => setQuestion(event.target.value)} />
        <button disabled={status !== "ready"}>Send</button>
      </form>
    </main>
  );
}

createRoot(document.querySelector("#root")).render(<Chat />);
