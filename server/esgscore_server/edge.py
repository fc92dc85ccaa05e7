"""What every call passes through: its key, admission and records, and the one place where errors become statuses."""

import asyncio
import itertools
import logging
import re
import secrets
import time
import traceback
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2

from esgscore.errors import EsgscoreError, InvalidInputError, OverloadedError, UnavailableError
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server import metrics
from esgscore_server.admission import Admission, estimate_work
from esgscore_server.logs import log_call
from esgscore_server.security import ApiKeys
from esgscore_server.service import Service

if TYPE_CHECKING:
    from esgscore_server.traces import Traces

log = logging.getLogger(__name__)

SERVICE = pb.DESCRIPTOR.services_by_name["ScoringService"]

_Context = grpc.aio.ServicerContext[bytes, bytes]
_TIERS = {number: name.removeprefix("TIER_").lower() for name, number in pb.Tier.items()} | {0: "accurate"}
_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
# These come in floods, and the metrics count them.
_UNLOGGED = {"OK", "RESOURCE_EXHAUSTED", "UNAUTHENTICATED"}


class _Refusal(NamedTuple):
    code: grpc.StatusCode
    message: str
    trailers: tuple[tuple[str, str | bytes], ...]


class Edge:
    def __init__(
        self, service: Service, admission: Admission, keys: ApiKeys | None, traces: "Traces | None", log_calls: str
    ) -> None:
        # A rollout replaces it.
        self.service = service
        self.admission, self.accepting = admission, True
        self._keys, self._traces, self._log_calls = keys, traces, log_calls
        self._ids = map(f"{secrets.token_hex(4)}-{{}}".format, itertools.count(1))

    def add_to(self, server: grpc.aio.Server) -> None:
        """The handlers take bytes, so that nothing is parsed for a caller who has no key."""
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            method.name: grpc.unary_unary_rpc_method_handler(
                self._handler(method.name, getattr(pb, method.input_type.name))
            )
            for method in SERVICE.methods
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)])
        server.add_registered_method_handlers(SERVICE.full_name, handlers)

    def _handler(self, rpc: str, request_class: Any) -> Callable[[bytes, _Context], Awaitable[bytes]]:
        async def call(body: bytes, context: _Context) -> bytes:
            if isinstance(outcome := await self._answer(rpc, request_class, body, context), _Refusal):
                # gRPC keeps this frame in a reference cycle, where refused requests would pile up until a collection.
                del body
                await context.abort(*outcome)
            return outcome

        return call

    async def _answer(self, rpc: str, request_class: Any, body: bytes, context: _Context) -> bytes | _Refusal:
        started, status, tier, service = time.perf_counter(), "OK", "none", self.service
        headers: dict[str, Any] = dict(iter(context.invocation_metadata() or ()))
        if not _REQUEST_ID.fullmatch(request_id := headers.get("x-request-id", "")):
            request_id = next(self._ids)
        try:
            if self._keys:
                self._keys.check(headers.get("authorization", ""))
            if not self.accepting:
                raise UnavailableError("this server is stopping; try another")
            service.scorer.limits.check("max_request_bytes", len(body), "the request has {} bytes")
            request = _parsed(request_class, body)
            scorer = service.scorers[tier := _tier(request)]
            with self.admission.admit(estimate_work(request, len(body), scorer)):
                response: bytes = (await getattr(service, rpc)(request, scorer)).SerializeToString()
            context.set_trailing_metadata((("x-request-id", request_id),))
            return response
        except asyncio.CancelledError:
            status = _ending(context.time_remaining(), time.perf_counter() - started)
            raise
        except Exception as error:
            refusal = _refusal(error, request_id)
            status = refusal.code.name
            error.__traceback__ = None  # a helper thread's future would keep it, and with it the texts
            return refusal
        finally:
            seconds = time.perf_counter() - started
            metrics.request(rpc, tier, status).observe(seconds)
            if self._log_calls == "all" or (self._log_calls == "failed" and status not in _UNLOGGED):
                log_call(request_id, rpc, tier, status, seconds)
            if self._traces:
                self._traces.record(headers, request_id, rpc, tier, status, seconds)


def _ending(remaining: float | None, elapsed: float) -> str:
    """A caller's deadline passes first, and it then cancels: ours started later, and gRPC rounds it up."""
    return "DEADLINE_EXCEEDED" if remaining is not None and remaining <= 0.1 + 0.05 * elapsed else "CANCELLED"


def _parsed(request_class: Any, body: bytes) -> Any:
    try:
        return request_class.FromString(body)
    except DecodeError:
        raise InvalidInputError(
            f"the request is no {request_class.__name__}, or holds text that is not UTF-8"
        ) from None


def _tier(request: Any) -> str:
    if (tier := _TIERS.get(getattr(request, "tier", 0))) is None:
        raise InvalidInputError(f"tier must be one of {', '.join(pb.Tier.keys())}")
    return tier


def _internal(error: Exception, request_id: str) -> EsgscoreError:
    # A library's message may quote the text that it failed on, so only the type and place are logged.
    place = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s: %s at\n%s", request_id, type(error).__name__, place, extra={"call": {"request_id": request_id}})
    return EsgscoreError(f"the server failed with {type(error).__name__}; its log shows where, under {request_id}")


def _refusal(cause: Exception, request_id: str) -> _Refusal:
    error = cause if isinstance(cause, EsgscoreError) else _internal(cause, request_id)
    code = grpc.StatusCode[error.status]
    status = status_pb2.Status(code=code.value[0], message=str(error))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.status, domain="esgscore"))
    if isinstance(error, OverloadedError):
        hint = error_details_pb2.RetryInfo()
        hint.retry_delay.FromMilliseconds(round(1000 * error.retry_seconds))
        status.details.add().Pack(hint)
    trailers = ("grpc-status-details-bin", status.SerializeToString()), ("x-request-id", request_id)
    return _Refusal(code, str(error), trailers)
