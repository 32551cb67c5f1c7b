fixtures:
  - urlPattern: /v1/chat/completions
    llm:
      dialect: openai-chat
      turns:
        - toolCalls:
            - {name: weather, arguments: {city: Oslo}}
            - {name: weather, arguments: {city: Lima}}
        - text: Lima is warmer.
rules:
  - {fault: close, requestJson: {messages.-1.role: tool}, kind: text_delta, end: abort, limit: 1}
