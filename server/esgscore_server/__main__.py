"""The embedded server, as `esgscore.embedded` starts it: its one argument is its options as JSON."""

import json
import os
import sys
import threading
from pathlib import Path

from esgscore.errors import EsgscoreError
from esgscore.options import log_progress
from esgscore_server.server import run
from esgscore_server.settings import Preload, Settings


def _exit_with_parent() -> None:
    """Standard input closes when the parent ends, even if it is killed."""
    while os.read(0, 1024):
        pass
    os._exit(0)


def main(models: str, tasks: list[str], corpora: list[str], preload: Preload) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    log_progress()
    settings = Settings(
        port=0,
        metrics_port=None,
        models=Path(models) if models else None,
        task=tasks,
        corpus=list(map(Path, corpora)),
        preload=preload,
        reload_seconds=0,
        log_calls="none",
    )
    try:
        run(settings)
    except EsgscoreError as error:
        print(json.dumps([error.status, str(error)]), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
