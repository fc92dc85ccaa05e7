"""A bundle is a folder that holds one model. This finds bundles and checks that they are whole."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from esgscore.errors import InvalidInputError, ModelError
from esgscore_server.backbone import TOKENIZER
from esgscore_server.manifest import FORMAT_VERSION, Manifest, Record, describe
from esgscore_server.tasks import TASKS

SHIPPED = Path(__file__).parent / "models"

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
PROBES = "probes.json"
CARD = "README.md"


class Probe(Record):
    """One text or a pair, and the outputs that the trained model gave for it."""

    texts: list[str]
    outputs: list[float]


PROBE_LIST = TypeAdapter(list[Probe])


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @cached_property
    def version(self) -> str:
        """Follows whatever changes answers, and nothing else."""
        fields = {
            "backbone", "calibration", "files", "label_weights", "labels", "languages", "multi_label", "precision",
            "reads", "thresholds", "window_tokens",
        }  # fmt: skip
        behaviour = json.dumps(self.manifest.model_dump(include=fields), sort_keys=True)
        return hashlib.sha256(behaviour.encode()).hexdigest()[:12]

    def probes(self) -> list[Probe]:
        return PROBE_LIST.validate_json((self.folder / PROBES).read_bytes())


def damaged(folder: Path, cause: str) -> ModelError:
    remedy = "reinstall esgscore" if folder.parent == SHIPPED else "copy or export it again"
    return ModelError(f"the bundle {folder} is damaged: {cause}; {remedy}")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_bundle(folder: Path) -> Bundle:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(fields, dict) and (version := fields.get("format_version")) != FORMAT_VERSION:
            raise ModelError(
                f"the bundle {folder} has format version {version}, and this esgscore reads {FORMAT_VERSION}; "
                "upgrade esgscore or export the model again"
            )
        manifest = Manifest.model_validate(fields)
    except ValidationError as error:
        raise damaged(folder, f"{MANIFEST} is invalid ({describe(error)})") from None
    except (FileNotFoundError, ValueError):
        raise damaged(folder, f"{MANIFEST} is missing or is not JSON") from None
    for name in dict.fromkeys([GRAPH, PROBES, *([] if manifest.backbone else [TOKENIZER]), *manifest.files]):
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if checksum(folder / name) != manifest.files.get(name):
            raise damaged(folder, f"{name} does not match its checksum")
    return Bundle(folder, manifest)


def find_bundles(folder: Path | None = None, tasks: Collection[str] = ()) -> list[Bundle]:
    """One bundle per task: the one in `folder` if there is one, else the shipped one. No tasks: all."""
    if not set(tasks) <= set(TASKS):
        raise InvalidInputError(f"tasks must be among {', '.join(TASKS)}")
    by_task = _bundles_in(SHIPPED) | (_bundles_in(folder) if folder else {})
    return [bundle for task, bundle in by_task.items() if task in tasks or not tasks]


def _bundles_in(folder: Path) -> dict[str, Bundle]:
    # Any one of its files marks a bundle, so that a damaged one is reported and not passed over.
    marks = [path for name in (MANIFEST, GRAPH, PROBES) for path in (folder / name, *folder.glob(f"[!.]*/{name}"))]
    by_task: dict[str, Bundle] = {}
    for bundle in map(read_bundle, sorted({path.parent for path in marks if path.exists()})):
        if (first := by_task.setdefault(bundle.manifest.task, bundle)) is not bundle:
            raise ModelError(f"{first.folder} and {bundle.folder} both serve {bundle.manifest.task}; remove one")
    if not by_task:
        raise ModelError(f"{folder} holds no bundle; write one there with `esgscore export`")
    return by_task
