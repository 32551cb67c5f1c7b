"""Saves upstreams' answers as they came, before any fault, so that fixtures can play them."""

from sse_chaos.server.capture.recording.folder import FolderRecorder
from sse_chaos.server.capture.recording.har import HarRecorder
from sse_chaos.server.capture.recording.recorder import Recorder
from sse_chaos.server.settings import Settings

__all__ = ["Recorder", "open_recorders"]


def open_recorders(settings: Settings) -> list[Recorder]:
    """Raises SetupError if a place cannot be written."""
    recorders: list[Recorder] = []
    if settings.record is not None:
        recorders.append(FolderRecorder(settings.record, settings.redact))
    if settings.record_har is not None:
        recorders.append(HarRecorder(settings.record_har, settings.redact))
    return recorders
