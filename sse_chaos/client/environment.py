"""The variables that make HTTP libraries use the proxy, and trust its certificates."""

import atexit
import functools
import ssl
import tempfile
from pathlib import Path
from urllib.parse import quote, urlsplit

# For Python's ssl and httpx, for requests, for curl, and for Node.
_TRUST = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def proxy_variables(proxy_url: str, scope: str, token: str, ca_pem: str) -> dict[str, str]:
    proxy = urlsplit(proxy_url)
    # Several libraries drop a user name that has no password.
    url = f"{proxy.scheme}://{scope}:{quote(token, safe='') or 'x'}@{proxy.netloc}"
    # An inherited NO_PROXY would let requests go round the proxy in silence.
    routes = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": proxy.netloc}
    return {
        **routes,
        **{name.lower(): value for name, value in routes.items()},
        **dict.fromkeys(_TRUST, _bundle(ca_pem)),
        "NODE_USE_ENV_PROXY": "1",
    }


@functools.cache
def _bundle(ca_pem: str) -> str:
    """A file that lasts as long as this process. It holds the system's certificates too, since
    most of the variables replace those, and a host behind --tunnel keeps its own certificate."""
    system = ssl.create_default_context().get_ca_certs(binary_form=True)
    with tempfile.NamedTemporaryFile("w", prefix="sse-chaos-", suffix=".pem", delete=False) as file:
        file.writelines([*map(ssl.DER_cert_to_PEM_cert, system), ca_pem])
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return file.name
