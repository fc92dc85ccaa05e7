"""A bundle is a folder that holds one graph. This finds bundles and checks that they are whole."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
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
    """As one task sees it. A student's folder may serve several."""

    folder: Path
    manifest: Manifest

    @cached_property
    def version(self) -> str:
        """Follows whatever changes answers, and nothing else."""
        return self.digest(
            "backbone", "calibration", "files", "label_weights", "labels", "languages", "multi_label", "precision",
            "reads", "thresholds", "window_tokens", *(["student"] if self.manifest.student else []),
        )  # fmt: skip

    def digest(self, *fields: str) -> str:
        chosen = json.dumps(self.manifest.model_dump(include=set(fields)), sort_keys=True)
        return hashlib.sha256(chosen.encode()).hexdigest()[:12]

    def probes(self) -> list[Probe]:
        return PROBE_LIST.validate_json((self.folder / PROBES).read_bytes())


def damaged(folder: Path, cause: str) -> ModelError:
    remedy = "reinstall esgscore" if folder.parent == SHIPPED else "copy or export it again"
    return ModelError(f"the bundle {folder} is damaged: {cause}; {remedy}")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_bundles(folder: Path) -> list[Bundle]:
    """One per task that the folder serves."""
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())
        manifests = [
            _manifest(folder, fields) for fields in (listed if isinstance(listed, list) and listed else [listed])
        ]
    except ValidationError as error:
        raise damaged(folder, f"{MANIFEST} is invalid ({describe(error)})") from None
    except (FileNotFoundError, ValueError):
        raise damaged(folder, f"{MANIFEST} is missing or is not JSON") from None
    first = manifests[0]
    for name in dict.fromkeys([GRAPH, PROBES, *([] if first.backbone else [TOKENIZER]), *first.files]):
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if {checksum(folder / name)} != {manifest.files.get(name) for manifest in manifests}:
            raise damaged(folder, f"{name} does not match its checksum")
    return [Bundle(folder, manifest) for manifest in manifests]


def read_bundle(folder: Path) -> Bundle:
    return read_bundles(folder)[0]


def _manifest(folder: Path, fields: object) -> Manifest:
    if isinstance(fields, dict) and (version := fields.get("format_version")) != FORMAT_VERSION:
        raise ModelError(
            f"the bundle {folder} has format version {version}, and this esgscore reads {FORMAT_VERSION}; "
            "upgrade esgscore or export the model again"
        )
    return Manifest.model_validate(fields)


def find_bundles(folder: Path | None = None, tasks: Collection[str] = (), students: bool = False) -> list[Bundle]:
    """Per task, the model in `folder` if there is one, else the shipped one; then its student. No tasks: all."""
    if not set(tasks) <= set(TASKS):
        raise InvalidInputError(f"tasks must be among {', '.join(TASKS)}")
    own = _bundles_in(folder) if folder else {}
    # A shipped student learnt from the shipped model, and must not answer for another.
    found = {role: bundle for role, bundle in _bundles_in(SHIPPED).items() if (role[0], False) not in own} | own
    for (task, is_student), bundle in found.items():
        if is_student and bundle.manifest.labels != (teacher := found[task, False].manifest).labels:
            raise ModelError(
                f"the student in {bundle.folder} has other labels than {teacher.id}; export its teacher beside it"
            )
    roles = sorted(found, key=lambda role: role[::-1])
    return [found[task, student] for task, student in roles if (task in tasks or not tasks) and student <= students]


def _bundles_in(folder: Path) -> dict[tuple[str, bool], Bundle]:
    """By task, and whether it is a student."""
    # Any one of its files marks a bundle, so that a damaged one is reported and not passed over.
    marks = [path for name in (MANIFEST, GRAPH, PROBES) for path in (folder / name, *folder.glob(f"[!.]*/{name}"))]
    by_role: dict[tuple[str, bool], Bundle] = {}
    for bundle in chain(*map(read_bundles, sorted({path.parent for path in marks if path.exists()}))):
        role = bundle.manifest.task, bundle.manifest.student is not None
        if (first := by_role.setdefault(role, bundle)) is not bundle:
            raise ModelError(f"{first.folder} and {bundle.folder} both serve {bundle.manifest.task}; remove one")
    if not by_role:
        raise ModelError(f"{folder} holds no bundle; write one there with `esgscore export`")
    return by_role
