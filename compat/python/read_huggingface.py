import sys

from huggingface_hub import InferenceClient

client = InferenceClient(base_url=sys.argv[1], api_key="dummy", timeout=10)
messages = [{"role": "user", "content": "Hi"}]
for chunk in client.chat.completions.create(model="any", messages=messages, stream=True):
    for choice in chunk.choices:
        print(choice.delta.content or "", end="")
