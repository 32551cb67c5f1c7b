"""The parameters of the control API's routes."""

from typing import Annotated

from pydantic import Field

from sse_chaos.core.values import MAX_MS, Integer, Model, Text, whole

_MOST = 1 << 53

_WaitMs = Annotated[int, whole(0, MAX_MS)]
_Number = Annotated[int, whole(0, _MOST)]
_Events = Annotated[int, whole(1, _MOST)]
_OneRequest = Annotated[Text | None, Field(description="Only the request with this id.")]


class Query(Model):
    """A route's parameters, besides `scope`. This one has none."""


class ProfileQuery(Query):
    redact: bool = Field(False, description="Masks the secrets in the rules.")


class PutProfileQuery(ProfileQuery):
    default_seed: Integer | None = Field(None, description="The seed, if the profile has none.")
    hold_audit: bool = Field(False, description="From now on, the audit outlives resets.")
    keep_fixtures: bool = Field(
        False, description="The fixtures, framings and claim stay, unless the profile names them."
    )
    no_transform: bool = Field(
        False, description="From now on, the scope's streams get `Cache-Control: no-transform`."
    )


class AuditQuery(Query):
    current: bool = Field(False, description="Leaves out the rules of earlier profiles.")


class LogQuery(Query):
    type: Text | None = Field(None, description="Only entries of this type, such as `sse:drop`.")
    rule: Text | None = Field(None, description="Only this rule's entries.")
    applied: bool | None = Field(
        None, description="Only entries that took effect, or only those that did not."
    )
    after: _Number = Field(0, description="A former answer's `next`, to get nothing twice.")
    count: _Number = Field(1, description="How many entries to wait for.")
    wait_ms: _WaitMs = Field(0, description="How long to wait for `count` entries.")


class RequestsQuery(Query):
    method: Text | None = Field(None, description="Only requests with this method.")
    url_pattern: Text | None = Field(
        None, description="Only URLs that match as they are listed, with their secrets masked."
    )
    open: bool | None = Field(None, description="Only open requests, or only ended ones.")
    both_ways: bool = Field(False, description="Also lists what each WebSocket's client sends.")


class TriggerQuery(Query):
    request: _OneRequest = None
    wait_ms: _WaitMs = Field(0, description="How long to wait for a stream.")


class ReleaseQuery(Query):
    request: _OneRequest = None
    rule: Text | None = Field(None, description="Only this rule's stalls and hangs.")
    events: _Events | None = Field(
        None, description="Lets so many events through, then stalls again."
    )
    wait_ms: _WaitMs = Field(0, description="How long to wait for a stall or a hang.")


class StepQuery(Query):
    request: _OneRequest = None
    rule: Text | None = Field(None, description="Only the streams that this rule has stalled.")
    events: _Events = Field(1, description="How many events to let through.")
    wait_ms: _WaitMs = Field(5000, description="How long to wait for a stall and the events.")


class FrozenQuery(Query):
    request: _OneRequest = None
    redact: bool = Field(False, description="Masks the secrets in the rules and fixtures.")


class ResetQuery(Query):
    keep_open: bool = Field(
        False, description="The scope starts over but stays, and its open streams go on."
    )
    keep_profile: bool = Field(False, description="As `keepOpen`, and the profile stays too.")
    drop_audit: bool = Field(False, description="Forgets the audit even if it was held.")
