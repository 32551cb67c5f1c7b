"""The HTTP under the control client: one connection a call, and every failure a ChaosError."""

import http.client
import json
import re
from typing import Any
from urllib.parse import SplitResult, urlencode, urlsplit

Json = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8080"
ANSWER_S = 30.0  # how long the proxy may take to answer, beyond what a call asks it to wait
_TURNS = 60  # how often to ask again for a claim; the proxy holds each call for ten seconds


class ChaosError(Exception):
    """A call that failed. `status`, `code` and `details` are the control API's, if it answered."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        code: str | None = None,
        details: list[Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.details = details or []


class Connection:
    """Makes calls to one proxy's control API, for one scope."""

    def __init__(self, url: str, scope: str, token: str) -> None:
        self._parts = parse_url(url)
        self._scope = scope
        self.url = self._parts.geturl()
        self.token = token.strip()
        if not self.token.isprintable():
            raise ChaosError("the token should be one line of text")

    def json(self, method: str, route: str, query: Json | None = None, **options: Any) -> Json:
        """`call`, for a route that answers with a JSON object."""
        answer = _json_object(self.call(method, route, query, **options))
        if answer is None:
            raise self._not_the_api(200)
        return answer

    def call(
        self,
        method: str,
        route: str,
        query: Json | None = None,
        *,
        body: bytes | None = None,
        wait: float = 0,
        turns: int = _TURNS,
    ) -> bytes:
        if not 0 <= wait < float("inf"):
            raise ChaosError(f"timeout should be a number of seconds from 0 up, not {wait!r}")
        query = {"scope": self._scope, **(query or {}), "waitMs": round(wait * 1000) or None}
        target = f"{self._parts.path}/__chaos/{route}?{_query_string(query)}"
        headers = {"Authorization": f"Bearer {self.token}".encode()} if self.token else {}
        if body is not None:
            headers["Content-Type"] = b"application/yaml"  # JSON is YAML too

        # http.client, unlike urllib, knows nothing of HTTP_PROXY and follows no redirect.
        secure = self._parts.scheme == "https"
        connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        connection = connect(self._parts.netloc, timeout=wait + ANSWER_S)
        try:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            answer = response.read()
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            raise ChaosError(
                f"cannot reach sse-chaos at {self.url} ({error}). Start it with"
                " `sse-chaos serve`, or set SSE_CHAOS_URL to where it runs.",
                code="unreachable",
            ) from None
        finally:
            connection.close()
        if response.status // 100 == 2:
            return answer
        refusal = self._refusal(response.status, answer)
        if refusal.code == "claim_busy" and turns:
            return self.call(method, route, query, body=body, wait=wait, turns=turns - 1)
        raise refusal

    def _refusal(self, status: int, answer: bytes) -> ChaosError:
        error = (_json_object(answer) or {}).get("error")
        if not isinstance(error, dict) or not {"code", "message"} <= error.keys():
            return self._not_the_api(status)
        message = str(error["message"])
        if status in (401, 403) and "token" in message:
            message += " (this client takes its token from `token=` or SSE_CHAOS_TOKEN)"
        if status == 404 and "--control-port" in message:
            message += " (give its URL as `control_url=` or SSE_CHAOS_CONTROL_URL)"
        return ChaosError(message, status, error["code"], error.get("details"))

    def _not_the_api(self, status: int) -> ChaosError:
        return ChaosError(
            f"{self.url} answered {status}, but not as sse-chaos's control API does. Check"
            " SSE_CHAOS_URL; if the proxy has a --control-port, set SSE_CHAOS_CONTROL_URL too.",
            status,
        )


def parse_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s?#@]", url.strip()):
        raise ChaosError(f"the proxy's URL should look like {DEFAULT_URL}, not {url!r}")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/__chaos"))


def _query_string(query: Json) -> str:
    given = {key: value for key, value in query.items() if value is not None}
    return urlencode({k: json.dumps(v) if isinstance(v, bool) else v for k, v in given.items()})


def _json_object(text: bytes) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
