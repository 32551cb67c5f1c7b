"""The cases of `check` on AWS's binary frames."""

from dataclasses import replace

import pytest

from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import CASES, applicable


@pytest.mark.parametrize("endpoint", ["", "anthropic", "llama"])
def test_cases_on_binary_frames_cut_only_what_they_say(endpoint):
    """A chunk's text is base64, and a checksum's bytes are no characters or line endings."""
    base = replace(BaseStream.built_in("bedrock"), endpoint=endpoint)
    cases = {case.name: case.variant for case in applicable(base, CASES)[0]}
    assert ("split-utf8" in cases) == (endpoint == "")
    assert ("tools-end-inside-event" in cases) == (endpoint != "llama")
    assert not {"split-line-end", "split-colon", "crlf", "comment"} & cases.keys()
    assert {cut.place for cut in cases["split-1"].cuts} <= {"binary", "value", "utf8"}
    assert cases["end-inside-data"].causes != cases["early-end"].causes
    assert b'json\x0d:message-type\x07\x00\x05event{"' in cases["end-inside-data"].wire[-1][-150:]
