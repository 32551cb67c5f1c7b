import sys

import pytest

from tests.survival.rig import CappedProxy


@pytest.fixture
def capped(tmp_path_factory):
    """`capped(*flags)` starts a proxy that may use `cap_mib`, and must not die or complain."""
    if sys.platform != "linux":
        pytest.skip("the cap on memory and the counts of what is open need Linux")
    proxies = []

    def start(*flags, cap_mib=256, **keys):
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
