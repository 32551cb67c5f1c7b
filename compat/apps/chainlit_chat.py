"""A Chainlit chat that streams OpenAI's answer, with the calls that Chainlit's guide uses."""

import chainlit as cl
from openai import AsyncOpenAI

openai = AsyncOpenAI()


@cl.on_message
async def answer(question):
    reply = cl.Message(content="")
    messages = [{"role": "user", "content": question.content}]
    chunks = await openai.chat.completions.create(model="gpt-4o", messages=messages, stream=True)
    async for chunk in chunks:
        if chunk.choices and chunk.choices[0].delta.content:
            await reply.stream_token(chunk.choices[0].delta.content)
    await reply.update()
