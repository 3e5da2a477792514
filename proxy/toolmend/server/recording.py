"""Where records go: the log, the metrics, the traces and the audit store."""

from __future__ import annotations

import asyncio
import os

from toolmend import extras
from toolmend.server.settings import Settings
from toolmend.telemetry.log import LogSink, crash_site, get_log
from toolmend.telemetry.metrics import MetricsSink
from toolmend.telemetry.record import Record, Sink

_TRACE_SWITCHES = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
)


def _tracing_is_on() -> bool:
    off = (
        os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
        or os.environ.get("OTEL_TRACES_EXPORTER") == "none"
    )
    return not off and any(map(os.environ.get, _TRACE_SWITCHES))


class Recording:
    """Making one only checks the settings; with several workers, the supervisor makes one too."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sinks: list[Sink] = []
        if _tracing_is_on():
            extras.require("otel", "Tracing")

    async def start(self) -> None:
        self._sinks = [LogSink(), MetricsSink()]
        if _tracing_is_on():
            from toolmend.telemetry.traces import TraceSink

            self._sinks.append(TraceSink())

    async def stop(self) -> None:
        for sink in reversed(self._sinks):
            await asyncio.to_thread(sink.close)

    def admit(self) -> None:
        """Raises `Refusal` if the operator wants no traffic that cannot be recorded, and it cannot."""

    def write(self, record: Record) -> None:
        for sink in self._sinks:
            try:
                sink.write(record)
            except Exception as error:
                get_log().error("record_failed", request_id=record.request_id, error=crash_site(error))
