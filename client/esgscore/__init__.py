"""Python client for esgscore, a service that reads climate and ESG text."""

from importlib import import_module
from typing import TYPE_CHECKING

from esgscore.errors import DeadlineError, EsgscoreError, InvalidInputError, ModelError, UnavailableError

if TYPE_CHECKING:
    from esgscore.async_client import AsyncClient
    from esgscore.client import Client
    from esgscore.v1.scoring_pb2 import Claim, Stance, Verdict

__all__ = [
    "AsyncClient",
    "Claim",
    "Client",
    "DeadlineError",
    "EsgscoreError",
    "InvalidInputError",
    "ModelError",
    "Stance",
    "UnavailableError",
    "Verdict",
]

# Imported on first use, so that `esgscore --help` does not wait for gRPC.
_LAZY = {
    "AsyncClient": "async_client",
    "Client": "client",
    **dict.fromkeys(["Claim", "Stance", "Verdict"], "v1.scoring_pb2"),
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'esgscore' has no attribute {name!r}")
    return getattr(import_module(f"esgscore.{_LAZY[name]}"), name)
