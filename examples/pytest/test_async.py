import asyncio

import httpx
import pytest


@pytest.mark.asyncio
async def test_a_held_request_goes_on_when_released(chaos):
    chaos.inject({"rules": [{"fault": "hang", "urlPattern": "/chat"}]})

    async with httpx.AsyncClient(base_url=chaos.url) as client:
        page = asyncio.create_task(client.get("/chat"))
        await chaos.aio.wait_for("http:hang")
        assert not page.done()
        await chaos.aio.release()
        assert (await page).status_code == 200
