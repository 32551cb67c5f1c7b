"""A compressed stream reaches the client as the app wrote it, and rules still act on it."""

import asyncio
import random
import subprocess
import sys
import zlib
from typing import NamedTuple

import brotli
import pytest

from sse_chaos.core.codings import CODINGS, DecodingError, decode
from tests.support import raw
from tests.support.offline import tokens
from tests.support.upstream import LAST_CHUNK, chunk, head
from tests.support.zstd import zstd


class Codec(NamedTuple):
    """An app's compressor and a client's decoder, from the formats' own libraries."""

    name: str
    add: object
    flush: object
    finish: object
    read: object
    is_whole: object

    def flushed(self, data):
        return self.add(data) + self.flush()


def with_zlib(name, bits):
    packer, reader = zlib.compressobj(wbits=bits), zlib.decompressobj(bits)
    writing = (packer.compress, lambda: packer.flush(zlib.Z_SYNC_FLUSH), packer.flush)
    return Codec(name, *writing, reader.decompress, lambda: reader.eof and not reader.unused_data)


def with_brotli():
    packer, reader = brotli.Compressor(quality=4), brotli.Decompressor()

    def read(data):
        return reader.process(data) + b"".join(iter(lambda: reader.process(b""), b""))

    return Codec("br", packer.process, packer.flush, packer.finish, read, reader.is_finished)


def with_zstd(checksum):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: checksum})
    reader = zstd.ZstdDecompressor()
    writing = (packer.compress, lambda: packer.flush(packer.FLUSH_BLOCK), packer.flush)
    return Codec("zstd", *writing, reader.decompress, lambda: reader.eof and not reader.unused_data)


CODECS = {
    "gzip": lambda: with_zlib("gzip", 31),
    "deflate": lambda: with_zlib("deflate", 15),
    "bare deflate": lambda: with_zlib("deflate", -15),
    "br": with_brotli,
    "zstd": lambda: with_zstd(0),
    "zstd with a checksum": lambda: with_zstd(1),
}


@pytest.fixture(params=CODECS.values(), ids=CODECS)
def codec(request):
    return request.param()


def head_in(codec):
    return head("text/event-stream", f"content-encoding: {codec.name}", "Vary: Accept-Encoding")


async def live(proxy, upstream, codec):
    client = await raw.send(proxy.url, headers={"Accept-Encoding": "gzip, deflate, br, zstd"})
    visit = await upstream.visits.get()
    visit.write(head_in(codec))
    return await client.read_head(), visit


async def next_text(client, codec):
    while not (text := codec.read(await client.read_chunk())):
        pass
    return text


async def rest_of(client, codec):
    seen = len(client.chunks)
    text = codec.read(b"".join((await client.read_all()).chunks[seen:]))
    assert (client.ending, codec.is_whole()) == ("clean", True)
    return text


@pytest.mark.parametrize("rules", [[], [{"fault": "drop", "onNth": 9}]], ids=["none", "unfired"])
async def test_the_client_gets_the_apps_own_headers_and_bytes(proxy, upstream, codec, rules):
    await proxy.put(*rules)
    client, visit = await live(proxy, upstream, codec)
    assert visit.headers["Accept-Encoding"] == "gzip, deflate, br, zstd"
    assert [*client.headers.items()][1:3] == [
        ("content-encoding", codec.name),
        ("Vary", "Accept-Encoding"),
    ]
    for number in range(3):
        visit.send(sent := codec.flushed(tokens(number)))
        assert await client.read_chunk() == sent
    visit.write(chunk(last := codec.add(tokens(3)) + codec.finish()) + LAST_CHUNK)
    assert b"".join((await client.read_all()).chunks[3:]) == last
    assert (await proxy.requests())[0]["eventsIn"] == 4


@pytest.mark.parametrize("nth", [1, 2, 3])
async def test_a_rule_acts_at_any_event(proxy, upstream, codec, nth):
    await proxy.put({"fault": "drop", "onNth": nth})
    client, visit = await live(proxy, upstream, codec)
    for number in (1, 2, 3):
        visit.send(codec.flushed(tokens(number)))
        if number != nth:
            assert await next_text(client, codec) == tokens(number)
    visit.write(chunk(codec.finish()) + LAST_CHUNK)
    assert await rest_of(client, codec) == b""


async def test_a_trigger_and_a_later_profile_act_on_an_open_stream(proxy, upstream, codec):
    client, visit = await live(proxy, upstream, codec)
    visit.send(codec.flushed(tokens(1)))
    assert await next_text(client, codec) == tokens(1)
    await proxy.ok("POST", "/trigger", {"fault": "inject", "send": {"data": "added"}})
    assert await next_text(client, codec) == b"data: added\n\n"
    await proxy.put({"fault": "drop", "dataContains": "2"})
    long = b"data: " + b"x" * 200_000 + b"\n\n"
    visit.write(chunk(codec.add(tokens(2) + long) + codec.finish()) + LAST_CHUNK)
    assert await rest_of(client, codec) == long


async def test_a_split_arrives_split(proxy, upstream, codec):
    await proxy.put({"fault": "split", "at": "utf8", "gapMs": 1})
    upstream.reply = head_in(codec) + chunk(codec.flushed("data: é\n\n".encode())) + LAST_CHUNK
    pieces = [codec.read(each) for each in (await proxy.fetch()).chunks]
    assert pieces[:2] == [b"data: \xc3", b"\xa9\n\n"]


@pytest.mark.parametrize("end", ["clean", "abort"])
@pytest.mark.parametrize("when", ["before", "after"])
async def test_an_early_end_is_whole_only_if_it_is_clean(proxy, upstream, codec, when, end):
    await proxy.put({"fault": "close", "onNth": 1, "when": when, "end": end}, settleMs=0)
    upstream.reply = head_in(codec) + chunk(codec.add(tokens(1, 2)) + codec.finish()) + LAST_CHUNK
    response = await proxy.fetch()
    assert codec.read(response.body) == (tokens(1) if when == "after" else b"")
    assert (response.ending, codec.is_whole()) == (end, end == "clean")


async def test_a_compressor_that_does_not_flush_holds_events_back_under_rules(
    proxy, upstream, codec
):
    await proxy.put({"fault": "duplicate", "onNth": 1})
    client, visit = await live(proxy, upstream, codec)
    if early := codec.add(tokens(1, 2)):
        visit.send(early)
    assert (await proxy.requests())[0]["eventsIn"] == 0
    visit.write(chunk(codec.finish()) + LAST_CHUNK)
    assert await rest_of(client, codec) == tokens(1, 1, 2)


async def test_what_can_be_decoded_arrives_even_with_no_flush_point(proxy, upstream, codec):
    client, visit = await live(proxy, upstream, codec)
    first, second = codec.flushed(tokens(1)), codec.flushed(tokens(*range(500)))
    visit.send(first + second[:9])
    text = await next_text(client, codec)
    assert text.startswith(tokens(1))
    await proxy.put({"fault": "drop", "dataContains": "499"})
    visit.write(chunk(second[9:] + codec.finish()) + LAST_CHUNK)
    assert text + await rest_of(client, codec) == tokens(1, *range(499))


async def test_a_missing_trailer_stays_missing_under_rules(proxy, upstream, codec):
    await proxy.put({"fault": "drop", "onNth": 1})
    upstream.reply = head_in(codec) + chunk(codec.flushed(tokens(1, 2))) + LAST_CHUNK
    assert (codec.read((await proxy.fetch()).body), codec.is_whole()) == (tokens(2), False)


async def test_compress_takes_the_place_of_the_apps_coding(proxy, upstream, codec):
    await proxy.put({"fault": "compress"})
    upstream.reply = head_in(codec) + chunk(codec.add(tokens(1)) + codec.finish()) + LAST_CHUNK
    response = await proxy.fetch()
    assert response.headers.getall("Content-Encoding") == ["gzip"]
    assert zlib.decompress(response.body, 31) == tokens(1)


async def test_a_decoders_window_counts_against_the_memory_limit(proxy, upstream):
    codec = with_brotli()
    client, visit = await live(proxy, upstream, codec)
    proxy.inside.scopes.get("default").budget.total = 4 << 20
    visit.send(codec.flushed((b"data: " + b"x" * 1000 + b"\n\n") * 8000))
    assert (await client.read_all()).ending == "abort"
    await proxy.wait_for("proxy:memory")


@pytest.mark.parametrize("make", CODECS.values(), ids=CODECS)
def test_a_place_that_is_said_to_be_between_blocks_can_be_continued(make):
    """Every cut of a stream is tried, and each flush must be among the places found."""
    codec, rng = make(), random.Random(1)
    texts = [tokens(1), rng.randbytes(40), tokens(*range(30)), b"x" * 300]
    flushes = [codec.flushed(text) for text in texts]
    body, found = b"".join(flushes), set()
    for place in range(1, len(body) + 1):
        member, plain = CODINGS[codec.name](), b""
        for piece in filter(None, [flushes[0][:place], body[len(flushes[0]) : place]]):
            plain += member.decode(piece)
            between = member.is_between_blocks(piece)
        if between:
            found.add(place)
            member.note_sent(plain)
            client = make()
            carried_on = body[:place] + member.stored(b"more") + member.trailer()
            assert (client.read(carried_on), client.is_whole()) == (plain + b"more", True)
    assert {len(b"".join(flushes[:count])) for count in (1, 2, 3, 4)} <= found


def test_a_bomb_is_decoded_a_slice_at_a_time(codec):
    bomb = codec.add(bytes(16 << 20)) + codec.finish()
    member = CODINGS[codec.name]()
    assert (len(member.decode(bomb)) <= 128 << 10, member.has_more) == (True, True)
    assert decode(bomb, codec.name.upper(), 300_000) == bytes(300_000)


@pytest.mark.parametrize("name", [*CODINGS, "unknown"])
def test_bytes_that_are_not_in_their_coding_are_refused(name):
    with pytest.raises(DecodingError):
        decode(b"\xff" * 50, name, 100)


async def test_the_libraries_are_not_imported_at_the_start():
    code = "import sys, sse_chaos.core.codings; print(*sys.modules)"
    loaded = await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", code])
    assert not {b"brotli", b"backports.zstd", b"compression.zstd"} & set(loaded.split())
