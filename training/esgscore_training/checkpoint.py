"""The file that a stopped run goes on from."""

from pathlib import Path
from typing import Any

import torch

from esgscore.errors import InvalidInputError
from esgscore.table_writer import staged

CHECKPOINT = "checkpoint.pt"


class Checkpoint:
    def __init__(self, folder: Path, identity: str) -> None:
        """`identity` is all that the state depends on."""
        self._file, self._identity = folder / CHECKPOINT, identity

    def save(self, **state: object) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with staged(self._file, replace=True) as partial:
            torch.save({"identity": self._identity, **state}, partial)

    def load(self) -> dict[str, Any] | None:
        if not self._file.exists():
            return None
        # On the CPU, so that a run begun on a GPU can end without one.
        state: dict[str, Any] = torch.load(self._file, map_location="cpu", weights_only=True)
        if state.get("identity") != self._identity:
            raise InvalidInputError(
                f"{self._file.parent} holds a run of another recipe, model or data; choose another folder"
            )
        return state


def refuse_other_files(folder: Path) -> None:
    if any(folder.glob("[!.]*")) and not (folder / CHECKPOINT).exists():
        raise InvalidInputError(f"{folder} holds files but no checkpoint; choose another folder")
