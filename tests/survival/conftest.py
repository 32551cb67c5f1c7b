import sys

import pytest

from tests.survival.rig import CappedProxy


@pytest.fixture
def capped(tmp_path_factory):
    """`capped(*flags)` starts a proxy that must not die or complain.

    Its `--max-memory` is `memory_mib`, and the system stops it a little above that.
    """
    if sys.platform != "linux":
        pytest.skip("the cap on memory and the counts of what is open need Linux")
    proxies = []

    def start(*flags, memory_mib=256, **keys):
        flags, cap_mib = [f"--max-memory={memory_mib}MiB", *flags], memory_mib + 32
        proxies.append(CappedProxy(tmp_path_factory.mktemp("proxy"), flags, cap_mib, **keys))
        return proxies[-1]

    yield start
    codes = [proxy.process.poll() for proxy in proxies]
    for proxy in proxies:
        proxy.stop()
    complaints = "".join(line for proxy in proxies for line in proxy.complaints())
    assert not complaints, complaints[:4000]
    assert set(codes) <= {None, 0}


@pytest.fixture
def figure(request):
    """`figure(name=value)` hands a measurement to benchmarks/soak.py."""
    return lambda **figures: request.node.user_properties.extend(figures.items())
