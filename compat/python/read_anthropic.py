import json
import sys

from anthropic import Anthropic

client = Anthropic(base_url=sys.argv[1], api_key="dummy", timeout=10)
messages = [{"role": "user", "content": "Hi"}]
with client.messages.stream(model="any", max_tokens=99, messages=messages) as stream:
    for text in stream.text_stream:
        print(text, end="")
    for block in stream.get_final_message().content:
        if block.type == "tool_use":
            print(block.name, json.dumps(block.input))
