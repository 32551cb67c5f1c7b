import json
import sys

from google import genai

options = {"base_url": sys.argv[1], "timeout": 10_000}
client = genai.Client(vertexai=False, api_key="dummy", http_options=options)
for chunk in client.models.generate_content_stream(model="any", contents="Hi"):
    print(chunk.text or "", end="")
    for call in chunk.function_calls or []:
        print(call.name, json.dumps(call.args))
