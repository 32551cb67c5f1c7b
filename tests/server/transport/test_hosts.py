"""Reading `--intercept` and `--tunnel`, and matching a host against them. Nothing is dialled."""

import pytest

from sse_chaos.server import Settings, SetupError
from sse_chaos.server.transport.hosts import Endpoint, NamedHosts


@pytest.mark.parametrize(
    ("flag", "asked", "matches"),
    [
        ("a.test", "A.Test.:8443", True),
        ("a.test:443", "a.test:443", True),
        ("a.test:443", "a.test:80", False),
        ("*.a.test", "x.y.a.test:1", True),
        ("*.a.test", "a.test:1", False),
        ("*.a.test", "xa.test:1", False),
        ("bücher.test", "xn--bcher-kva.test:1", True),
        ("my_service", "my_service:1", True),
        ("[::1]:80", "[0:0::1]:80", True),
        ("localhost", "127.0.0.1:80", False),
        ("*:443", "[::1]:443", True),
        ("*:443", "a.test:80", False),
    ],
)
def test_what_a_flag_matches(flag, asked, matches):
    assert bool(NamedHosts(Settings(tunnel=(flag,))).find(Endpoint.parse(asked))) == matches


@pytest.mark.parametrize(
    ("asked", "intercepted"),
    [
        ("x.a.test:1", True),
        ("cdn.a.test:1", False),
        ("cdn.a.test:2", True),
        ("x.static.a.test:1", False),
        ("b.test:1", False),
    ],
)
def test_the_most_exact_flag_wins(asked, intercepted):
    tunnel = ("*", "cdn.a.test", "*.static.a.test")
    named = NamedHosts(Settings(intercept=("*.a.test", "cdn.a.test:2"), tunnel=tunnel))
    assert named.find(Endpoint.parse(asked)).intercepted == intercepted


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        *(
            ({"intercept": (text,)}, "give a host with no scheme or path")
            for text in [
                *("", "https://a.test", "a.test/api", "a.test:0", "a.test:65536", "a b", "::1"),
                *("*a.test", "a.*.test", "*.", "*.0.0.1", "*.127.0.0.1", "127.1", "a..test"),
            ]
        ),
        ({"intercept": ("*",)}, "name each host"),
        ({"intercept": ("a.test=",)}, "after = give a URL"),
        ({"intercept": ("a.test=/api=http://b.test",)}, "after = give a URL"),
        ({"intercept": ("a.test=http://",)}, "bad upstream"),
        ({"intercept": ("a.test=http://me:hush@b.test",)}, "cannot hold credentials"),
        ({"tunnel": ("a.test=http://b.test",)}, "only --intercept takes =URL"),
        ({"intercept": ("a.test",), "tunnel": ("A.test.",)}, "a.test in two ways"),
        ({"intercept": ("a.test", "a.test=http://b.test")}, "a.test in two ways"),
        ({"tunnel": ("*",), "host": "0.0.0.0"}, "add --token"),
        ({"tunnel": ("*:443",), "host": ""}, "add --token"),
    ],
)
def test_a_bad_flag_gets_one_line(settings, said):
    with pytest.raises(SetupError, match=said) as raised:
        NamedHosts(Settings(**settings))
    assert "\n" not in str(raised.value)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    "keys", [{"host": "::1"}, {"host": "localhost"}, {"host": "::", "token": "t"}]
)
def test_every_host_may_be_tunnelled_on_loopback_or_with_a_token(keys):
    assert NamedHosts(Settings(tunnel=("*",), **keys)).find(Endpoint("a.test", 1))
