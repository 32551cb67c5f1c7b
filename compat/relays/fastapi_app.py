import os
import sys

import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI

app = FastAPI()
provider = AsyncOpenAI(base_url=f"{os.environ['SSE_CHAOS_URL']}/v1", api_key="none")


@app.post("/v1/chat/completions")
async def chat(asked: dict):
    stream = await provider.chat.completions.create(**asked)

    async def events():
        async for chunk in stream:
            yield f"data: {chunk.model_dump_json()}\n\n"
        yield "data: [DONE]\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


uvicorn.run(app, port=int(sys.argv[1]))
