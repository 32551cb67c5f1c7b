"""Usage: read_openai.py DIALECT URL"""

import sys

from openai import OpenAI

dialect, url = sys.argv[1:]
client = OpenAI(base_url=url, api_key="dummy", timeout=10)
if dialect == "openai-chat":
    messages = [{"role": "user", "content": "Hi"}]
    for chunk in client.chat.completions.create(model="any", messages=messages, stream=True):
        for choice in chunk.choices:
            print(choice.delta.content or "", end="")
else:
    for event in client.responses.create(model="any", input="Hi", stream=True):
        if event.type == "response.output_text.delta":
            print(event.delta, end="")
        item = event.item if event.type == "response.output_item.done" else None
        if item and (item.type, item.status) == ("function_call", "completed"):
            print(item.name, item.arguments)
