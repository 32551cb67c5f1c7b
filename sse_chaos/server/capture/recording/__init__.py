"""Saves upstreams' answers as they came, before any fault, so that fixtures can play them."""

from sse_chaos.core.budget import Budget
from sse_chaos.server.capture.recording.folder import FolderRecorder
from sse_chaos.server.capture.recording.har import HarRecorder
from sse_chaos.server.capture.recording.recorder import Recorder
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.settings import Settings

__all__ = ["Recorder", "open_recorders"]


def open_recorders(settings: Settings, budget: Budget) -> list[Recorder]:
    """Raises SetupError if a place cannot be written."""
    redaction = Redaction(settings.redact)
    recorders: list[Recorder] = []
    if settings.record is not None:
        recorders.append(FolderRecorder(settings.record, redaction))
    if settings.record_har is not None:
        recorders.append(HarRecorder(settings.record_har, redaction, budget))
    return recorders
