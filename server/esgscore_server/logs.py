"""The server's log: plain lines, or one JSON object a line. Neither ever holds a request's text."""

import json
import logging
from datetime import UTC, datetime

from esgscore.options import log_progress

_calls = logging.getLogger("esgscore_server.calls")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = getattr(record, "call", {})
        return json.dumps({"time": time, "level": record.levelname.lower(), "message": record.getMessage(), **fields})


def start_logging(log_format: str) -> None:
    log_progress()
    for handler in logging.root.handlers if log_format == "json" else ():
        handler.setFormatter(_Json())


def log_call(request_id: str, rpc: str, tier: str, status: str, seconds: float) -> None:
    call = {"request_id": request_id, "rpc": rpc, "tier": tier, "status": status, "seconds": round(seconds, 6)}
    _calls.info("%s %s %s %s %.4f s", *call.values(), extra={"call": call})
