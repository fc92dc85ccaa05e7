"""Sends a span for each call to an OpenTelemetry collector."""

import time
from collections.abc import Mapping

from esgscore.errors import InvalidInputError

try:
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import SpanKind, StatusCode
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ModuleNotFoundError:
    raise InvalidInputError("traces need their extra; from the checkout: pip install '.[traces]'") from None


class Traces:
    def __init__(self, endpoint: str) -> None:
        self._provider = TracerProvider(resource=Resource.create({"service.name": "esgscore"}))
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint, timeout=2)))
        self._tracer, self._propagator = self._provider.get_tracer("esgscore"), TraceContextTextMapPropagator()

    def record(
        self, headers: Mapping[str, str], request_id: str, rpc: str, tier: str, status: str, seconds: float
    ) -> None:
        """Of a call that has just ended, within its caller's trace."""
        span = self._tracer.start_span(
            f"esgscore.v1.ScoringService/{rpc}",
            self._propagator.extract(headers),
            SpanKind.SERVER,
            {"rpc.system": "grpc", "rpc.method": rpc, "status": status, "tier": tier, "request_id": request_id},
            start_time=time.time_ns() - round(seconds * 1e9),
        )
        if status != "OK":
            span.set_status(StatusCode.ERROR)
        span.end()
