"""Prints an answer with boto3: `bedrock_client.py converse|invoke trusting|careful URL`."""

import json
import os
import sys

import boto3

call, manner, url = sys.argv[1:]
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}
keys = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up"}
client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
if call == "converse":
    stream = client.converse_stream(modelId="any", messages=[])["stream"]
    events = (value for event in stream for value in event.values())
else:
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "messages": []})
    stream = client.invoke_model_with_response_stream(modelId="any", body=body)["body"]
    events = (json.loads(event["chunk"]["bytes"]) for event in stream)
whole = manner == "trusting"
for event in events:
    print(event.get("delta", {}).get("text", ""), end="", flush=True)
    whole |= "stopReason" in event or event.get("type") == "message_stop"
sys.exit(0 if whole else "the answer was cut")
