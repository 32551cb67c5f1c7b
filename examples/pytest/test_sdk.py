import openai
import pytest


def test_an_unchanged_sdk_meets_the_fault(chaos, monkeypatch):
    answer = {"llm": {"dialect": "openai-chat", "text": "Hello there"}}
    chaos.inject({"fixtures": [answer], "rules": [{"fault": "error", "kind": "text_delta"}]})
    for name, value in chaos.env.items():
        monkeypatch.setenv(name, value)

    # The SDK calls its default base URL. The fixture answers, so nothing leaves this machine.
    with openai.OpenAI(api_key="unused", max_retries=0) as client:
        messages = [{"role": "user", "content": "Hi"}]
        stream = client.chat.completions.create(model="any", messages=messages, stream=True)
        text = ""
        with pytest.raises(openai.APIError, match="overloaded"):
            for chunk in stream:
                text += chunk.choices[0].delta.content or ""
    assert text == "Hello"
