import asyncio
import sys

import httpx
from a2a.client import ClientConfig, create_client, minimal_agent_card
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest


async def main():
    card = minimal_agent_card(sys.argv[1], ["JSONRPC"])
    card.capabilities.streaming = True
    card.supported_interfaces[0].protocol_version = "1.0"
    config = ClientConfig(httpx_client=httpx.AsyncClient(timeout=10))
    request = SendMessageRequest(message=new_text_message("Hi", role=Role.ROLE_USER))
    async with await create_client(card, config) as client:
        async for update in client.send_message(request):
            print(get_stream_response_text(update), end="")


asyncio.run(main())
