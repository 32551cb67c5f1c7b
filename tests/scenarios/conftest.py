import json

import pytest

from tests.support.driver import Driver
from tests.support.events import events_in
from tests.support.recipes import opening_profile, recipe_profile


class Scene(Driver):
    """A proxy under a recipe. A request with a body is a POST of JSON."""

    async def begin(self, path, body=None):
        keys = {} if body is None else {"method": "POST", "body": json.dumps(body).encode()}
        return await self.open(path, **keys)

    async def finish(self, stream):
        await stream.read_all()
        stream.events = events_in(stream.body)
        return stream

    async def read(self, path, body=None):
        return await self.finish(await self.begin(path, body))

    async def unbroken(self, path, body=None):
        """The same request, in a scope with no rules."""
        await self.put(scope="unbroken")
        return await self.read(f"/__chaos/s/unbroken{path}", body)


@pytest.fixture
async def scene(request, start_proxy):
    """Runs the recipe that the test is named after, from the page that its file is named after."""
    page = request.path.stem.removeprefix("test_")
    recipe = request.node.originalname.removeprefix("test_")
    scene = Scene((await start_proxy(profile=opening_profile(page))).url)
    await scene.ok("PUT", "/profile", recipe_profile(page, recipe))
    yield scene
    audit = await scene.ok("GET", "/audit")
    assert audit["ok"], audit["problems"]
