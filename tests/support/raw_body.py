"""The body of a raw response, on any protocol."""


class RawBody:
    """For a response that has `chunks`, `ending` and `read_chunk`."""

    @property
    def body(self):
        return b"".join(self.chunks)

    async def read_until(self, text):
        while text not in self.body:
            assert await self.read_chunk(), f"{self.ending} end before {text!r}: {self.body!r}"
        return self
