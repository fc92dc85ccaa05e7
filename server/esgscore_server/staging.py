"""Writes a folder whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which then takes the place of `target`. Files put beside it are thrown away."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # The dot hides it from a server that watches the parent.
    with tempfile.TemporaryDirectory(prefix=".staged-", dir=target.parent) as scratch:
        (staged := Path(scratch, "new")).mkdir()
        yield staged
        if target.exists():
            target.rename(Path(scratch, "replaced"))
        staged.rename(target)
