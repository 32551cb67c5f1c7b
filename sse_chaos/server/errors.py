"""An answer that says no, in the one shape that all of them have."""

from collections.abc import Sequence
from typing import Any


class HttpError(Exception):
    def __init__(self, status: int, code: str, message: str, details: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.body = {"error": {"code": code, "message": message, "details": list(details)}}
