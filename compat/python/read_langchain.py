import json
import sys

from langchain_openai import ChatOpenAI

whole = None
for chunk in ChatOpenAI(model="any", base_url=sys.argv[1], api_key="dummy", timeout=10).stream(
    "Hi"
):
    print(chunk.text, end="")
    whole = chunk if whole is None else whole + chunk
for call in whole.tool_calls:
    print(call["name"], json.dumps(call["args"]))
