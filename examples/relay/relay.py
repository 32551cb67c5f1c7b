"""A relay for OpenAI's Chat Completions that passes `sse-chaos check --server`.

It needs `pip install aiohttp openai`.
Run it with `PROVIDER_URL=https://api.openai.com OPENAI_API_KEY=... python relay.py 4000`.
"""

import asyncio
import json
import os
import sys

import openai
from aiohttp import web

HEARTBEAT_SECONDS = 10
PROVIDER = os.environ.get("SSE_CHAOS_URL") or os.environ["PROVIDER_URL"]
HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache, no-transform",  # or a gateway may compress it, and hold it back
    "X-Accel-Buffering": "no",  # the same, for nginx
}

# The timeout is for each read. Retrying is left to the client, which is told how long to wait.
key = os.environ.get("OPENAI_API_KEY", "none")
provider = openai.AsyncOpenAI(base_url=f"{PROVIDER}/v1", api_key=key, timeout=30, max_retries=0)


async def chat(request):
    messages = (await request.json())["messages"]
    try:
        # The head waits for the provider's, so that a refusal can keep its status.
        stream = await provider.chat.completions.create(
            model="gpt-4o-mini", messages=messages, stream=True
        )
    except openai.RateLimitError as error:
        wait = {"Retry-After": error.response.headers.get("Retry-After", "1")}
        return web.json_response({"error": "rate limit"}, status=429, headers=wait)
    except openai.APIError:
        return web.json_response({"error": "the provider failed"}, status=502)

    async with stream:  # closes the provider's request, however this ends
        response = web.StreamResponse(headers=HEADERS)
        await response.prepare(request)
        heartbeat = asyncio.create_task(beat(response))
        try:
            async for name, data in events(stream):
                # This waits while the client is behind, and so does the reading.
                await response.write(f"event: {name}\ndata: {json.dumps(data)}\n\n".encode())
        finally:
            heartbeat.cancel()
    return response


async def events(stream):
    """Ends with `done` only if the provider said why it stopped: an early end raises nothing."""
    reason = None
    try:
        async for chunk in stream:
            for choice in chunk.choices:
                if choice.delta.content:
                    yield "text", choice.delta.content
                reason = choice.finish_reason or reason
    except Exception as error:  # the SDK's own errors, and those of its HTTP library
        print(f"The provider's stream failed: {error!r}", file=sys.stderr)
    yield ("done", {"reason": reason}) if reason else ("error", {"message": "The answer was cut."})


async def beat(response):
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        await response.write(b": still here\n\n")


app = web.Application()
app.router.add_post("/chat", chat)
# Without handler_cancellation, a client that leaves is noticed only at the next write.
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), handler_cancellation=True)
