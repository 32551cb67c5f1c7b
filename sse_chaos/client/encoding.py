"""Turns the forms that a test may give a profile in into the bytes of a call."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sse_chaos.client.connection import ChaosError

Profile = Mapping[str, Any] | str | bytes | os.PathLike[str]


def profile_bytes(profile: Profile) -> bytes:
    if isinstance(profile, bytes):
        return profile
    if isinstance(profile, str):
        if re.fullmatch(r"[\w-]+", profile):
            return json_bytes({"extends": profile})
        if "\n" in profile or ": " in profile or not profile.endswith((".yaml", ".yml", ".json")):
            return profile.encode()
    elif not isinstance(profile, os.PathLike):
        return json_bytes(profile)
    try:
        return Path(profile).read_bytes()
    except OSError as error:
        raise ChaosError(f"cannot read the profile {profile}: {error.strerror}") from None


def json_bytes(value: Mapping[str, Any]) -> bytes:
    try:
        document = dict(value) if isinstance(value, Mapping) else value
        return json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise ChaosError(f"a profile or rule should hold only JSON values: {error}") from None
