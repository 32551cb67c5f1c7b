"""The requests that one scope remembers."""

from collections import OrderedDict

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.server.capture.exchange import Exchange

_REQUEST_SIZE = 2048  # what a request counts for, besides its URL and headers
_HEADER_SIZE = 128


def _size(exchange: Exchange) -> int:
    headers = sum(_HEADER_SIZE + len(name) + len(text) for name, text in exchange.headers.items())
    return _REQUEST_SIZE + len(exchange.request.target) + len(exchange.request.host) + headers


class KeptRequests:
    """The requests in order. Past `limit` of them, or when memory is short, the oldest go."""

    def __init__(self, limit: int, budget: Budget) -> None:
        self.by_id: OrderedDict[str, Exchange] = OrderedDict()
        self.seen = 0
        self.lost = 0
        self._limit = limit
        self._share = Share(budget, Use.REQUESTS, self.forget_oldest)

    def add(self, exchange: Exchange) -> None:
        self.seen += 1
        self.by_id[exchange.id] = exchange
        self._share.resize(self._share.size + _size(exchange))
        if len(self.by_id) > self._limit:
            self.forget_oldest()

    def forget_oldest(self) -> None:
        self.lost += 1
        self._forget(next(iter(self.by_id.values())))

    def forget_ended(self) -> None:
        self.lost = 0
        for exchange in [*self.by_id.values()]:
            if exchange.ended_by is not None:
                self._forget(exchange)

    def close(self, *, wipe: bool) -> None:
        """Gives its share of the budget back. With `wipe`, the kept bytes go too."""
        for exchange in self.by_id.values() if wipe else ():
            for each in exchange.both_ways:
                each.capture.wipe()
        self.by_id.clear()
        self._limit = 0
        self._share.close()

    def _forget(self, exchange: Exchange) -> None:
        del self.by_id[exchange.id]
        self._share.resize(self._share.size - _size(exchange))
        for each in exchange.both_ways:
            each.capture.wipe()
