import sys

import litellm

litellm.telemetry = False
litellm.suppress_debug_info = True  # or it prints a note on stdout at each error
messages = [{"role": "user", "content": "Hi"}]
settings = {"api_base": sys.argv[1], "api_key": "dummy", "timeout": 10}
chunks = []
for chunk in litellm.completion("openai/any", messages, stream=True, **settings):
    chunks.append(chunk)
    print(chunk.choices[0].delta.content or "", end="")
if any(chunk.choices[0].delta.tool_calls for chunk in chunks):
    for call in litellm.stream_chunk_builder(chunks).choices[0].message.tool_calls:
        print(call.function.name, call.function.arguments)
