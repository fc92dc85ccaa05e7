"""Python client for esgscore, a service that reads climate and ESG text."""

from importlib import import_module
from typing import TYPE_CHECKING

from esgscore.errors import (
    AuthenticationError,
    DeadlineError,
    EsgscoreError,
    InvalidInputError,
    ModelError,
    OverloadedError,
    UnavailableError,
)

if TYPE_CHECKING:
    from esgscore.analysis.checking import check_files
    from esgscore.analysis.evidence import find_evidence
    from esgscore.analysis.inputs import Inputs
    from esgscore.analysis.library import StoredCorpus
    from esgscore.analysis.scoring import score_files
    from esgscore.analysis.themes import Theme, read_themes
    from esgscore.async_client import AsyncClient
    from esgscore.client import Client
    from esgscore.credentials import Credentials
    from esgscore.v1.scoring_pb2 import Claim, Stance, Verdict

__all__ = [
    "AsyncClient",
    "AuthenticationError",
    "Claim",
    "Client",
    "Credentials",
    "DeadlineError",
    "EsgscoreError",
    "Inputs",
    "InvalidInputError",
    "ModelError",
    "OverloadedError",
    "Stance",
    "StoredCorpus",
    "Theme",
    "UnavailableError",
    "Verdict",
    "check_files",
    "find_evidence",
    "read_themes",
    "score_files",
]

# Imported on first use, so that `esgscore --help` does not wait for gRPC.
_LAZY = {
    "AsyncClient": "async_client",
    "Client": "client",
    "Credentials": "credentials",
    "Inputs": "analysis.inputs",
    "StoredCorpus": "analysis.library",
    "check_files": "analysis.checking",
    "find_evidence": "analysis.evidence",
    "score_files": "analysis.scoring",
    **dict.fromkeys(["Theme", "read_themes"], "analysis.themes"),
    **dict.fromkeys(["Claim", "Stance", "Verdict"], "v1.scoring_pb2"),
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'esgscore' has no attribute {name!r}")
    return getattr(import_module(f"esgscore.{_LAZY[name]}"), name)
