"""The embedded server, as `esgscore.embedded` starts it: its one argument is its options as JSON."""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path

from esgscore.errors import EsgscoreError
from esgscore.options import log_progress
from esgscore_server.bundle import find_bundles
from esgscore_server.limits import Limits
from esgscore_server.server import Settings, serve


def _exit_with_parent() -> None:
    """Standard input closes when the parent ends, even if it is killed."""
    while os.read(0, 1024):
        pass
    os._exit(0)


def main(models: str, tasks: list[str], corpora: list[str]) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    log_progress()
    settings = Settings(
        "127.0.0.1", port=0, metrics_port=None, threads=None, limits=Limits(), corpora=list(map(Path, corpora))
    )
    try:
        asyncio.run(serve(find_bundles(Path(models) if models else None, tasks), settings))
    except EsgscoreError as error:
        print(json.dumps([error.status, str(error)]), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
