"""How a command's traffic gets to each job's proxy, even if its tests name the app itself."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from sse_chaos.client.environment import proxy_variables
from sse_chaos.server import Proxy
from sse_chaos.server.scopes.pages import OBSERVER
from sse_chaos.server.scopes.registry import DEFAULT
from sse_chaos.server.transport.hosts import DEFAULT_PORTS, Endpoint, is_loopback

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Routing:
    """Made once the proxies are listening. `plan` is for the hooks of `runner.py`."""

    def __init__(self, proxies: Sequence[Proxy], seed: int) -> None:
        self._proxies = proxies
        self._seed = seed
        self._settings = settings = proxies[0].settings
        # The proxy gets these upstreams' paths just as the app would, so it can take their place.
        self._apps = [
            (upstream.scheme, Endpoint(host, named.port))
            for upstream in settings.upstreams
            if not upstream.mounted and not upstream.base_path
            if (named := Endpoint.parse(upstream.authority, DEFAULT_PORTS[upstream.scheme]))
            for host in dict.fromkeys((named.host, *_LOOPBACK * is_loopback(named.host)))
        ]
        plain = [app for scheme, app in self._apps if scheme == "http"]
        self.plan: dict[str, Any] = {
            "apps": [f"{scheme}://{app.authority(scheme)}" for scheme, app in self._apps],
            "addresses": [address for app in plain for address in _addresses(app)],
            "jobs": [self._job(number) for number in range(len(proxies))],
        }

    def env(self, job: int) -> dict[str, str]:
        variables: dict[str, str] = self.plan["jobs"][job]["env"]
        return variables

    def _job(self, number: int) -> dict[str, Any]:
        proxy, settings = self._proxies[number], self._settings
        address, token = urlsplit(proxy.url), settings.token
        env = {
            "SSE_CHAOS_URL": proxy.url,
            "SSE_CHAOS_CONTROL_URL": proxy.control_url,
            "SSE_CHAOS_OBSERVER": proxy.url + OBSERVER,
            "SSE_CHAOS_SEED": str(self._seed),
            "SSE_CHAOS_JOB": str(number + 1),
            **({"SSE_CHAOS_TOKEN": token} if token else {}),
        }
        rules = ",".join(f"MAP {app.authority()} {address.netloc}" for _, app in self._apps)
        switches = [f"--host-resolver-rules={rules}"] if rules else []
        # With any host let through, sending everything to the proxy can break nothing.
        forwards = bool(settings.intercept) and "*" in settings.tunnel
        if forwards or any(scheme == "https" for scheme, _ in self._apps):
            spki = proxy.certificates.authority.spki_hash
            switches.append(f"--ignore-certificate-errors-spki-list={spki}")
        browser_proxy = None
        if forwards:
            local = (h for h in _LOOPBACK[:2] if not any(h in each for each in settings.intercept))
            direct = ",".join([address.netloc, *local, *(a.authority() for _, a in self._apps)])
            env |= proxy_variables(
                proxy.url, DEFAULT, token or "", proxy.certificates.authority.pem.decode()
            )
            env["NO_PROXY"] = env["no_proxy"] = ",".join(
                name for name in direct.split(",") if "[" not in name
            )
            login = {"username": DEFAULT, "password": token or "x"}
            browser_proxy = {"server": proxy.url, "bypass": direct, **login}
        return {"env": env, "port": address.port, "switches": switches, "proxy": browser_proxy}


def _addresses(app: Endpoint) -> list[tuple[Any, ...]]:
    """All that a client may pass to `connect` for it."""
    found: list[tuple[Any, ...]] = [tuple(app)]
    with suppress(OSError):
        found += [each[4][:2] for each in socket.getaddrinfo(*app, type=socket.SOCK_STREAM)]
    return found
