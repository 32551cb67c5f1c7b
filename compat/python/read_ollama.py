import json
import sys

from ollama import Client

messages = [{"role": "user", "content": "Hi"}]
for part in Client(host=sys.argv[1], timeout=10).chat(model="any", messages=messages, stream=True):
    print(part.message.content or "", end="")
    for call in part.message.tool_calls or []:
        print(call.function.name, json.dumps(call.function.arguments))
