"""Runs a private server in a child process, for a client that was given no target."""

import json
import os
import subprocess
import sys
import weakref
from collections.abc import Sequence

from esgscore.errors import UnavailableError, error_for

# A server prints this and its address once it takes calls.
READY = "esgscore is serving on "


class EmbeddedServer:
    """Ends when it is closed or collected, or when this process ends in any way."""

    def __init__(
        self,
        models: str | os.PathLike[str] | None,
        tasks: Sequence[str],
        corpora: Sequence[str | os.PathLike[str]],
        fast: bool,
    ) -> None:
        options = {
            "models": os.fspath(models or ""),
            "tasks": list(tasks),
            "corpora": [os.fspath(corpus) for corpus in corpora],
            # A download is better waited for now than within a call's deadline.
            "preload": "students" if fast and "claims" not in tasks and not corpora else "all",
        }
        self.process = process = subprocess.Popen(
            # -P: files in the working directory must not stand in for libraries.
            [sys.executable, "-P", "-m", "esgscore_server", json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C at a Python prompt is not meant for the server
        )
        self.close = weakref.finalize(self, _stop, process)

    def wait_for_target(self) -> str:
        """Blocks while the models load, which on first use includes their download."""
        assert self.process.stdout is not None
        try:
            for line in self.process.stdout:
                if line.startswith(READY):
                    return line.removeprefix(READY).strip()
                if line.startswith('["'):
                    raise error_for(*json.loads(line))
            raise UnavailableError(
                f"the embedded server ended with status {self.process.wait()}; run `esgscore serve` to see why"
            )
        except BaseException:
            self.close()
            raise


def _stop(process: subprocess.Popen[str]) -> None:
    # The server has nothing to save, and leaving the block closes its pipes and reaps it.
    with process:
        process.kill()
