"""A project's rounds: the model learns the labels so far, and proposes the next batch."""

import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from pathlib import Path

import filelock
import safetensors.torch

from esgscore.errors import InvalidInputError
from esgscore_export.run import load_run, save_run
from esgscore_server.decisions import selections
from esgscore_server.manifest import DataSource
from esgscore_training.active.loop import ActiveLearner
from esgscore_training.labelling.judgements import history, outcome
from esgscore_training.labelling.pool import draw, pool_size
from esgscore_training.labelling.progress import split_labels
from esgscore_training.labelling.project import FIRST_WEIGHTS, RUN, Item, Labels, Project, Round
from esgscore_training.learner import Learner
from esgscore_training.own.model import OWN
from esgscore_training.recipe import Recipe
from esgscore_training.splits import LeakGuard


def answers_of(learner: Learner, items: Sequence[Item]) -> dict[str, Labels]:
    model = learner.description
    selected = selections(learner.probabilities([item.example() for item in items]), model)
    return {item.id: tuple(compress(model.labels, row)) for item, row in zip(items, selected, strict=True)}


def save_model(folder: Path, learner: Learner) -> None:
    """Each file is replaced whole, so a kill leaves a model that loads."""
    (folder / RUN).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".run-", dir=folder) as scratch:
        save_run(Path(scratch), learner.network, learner.description)
        for path in sorted(Path(scratch).iterdir()):
            path.replace(folder / RUN / path.name)


class Rounds:
    def __init__(self, project: Project) -> None:
        self._project, self._plan = project, project.settings.plan
        self._recipe = Recipe.model_validate(project.settings.recipe)

    @cached_property
    def _active(self) -> ActiveLearner:
        project = self._project
        network, description = load_run(project.folder / RUN)
        learner = Learner(self._recipe, network=network)
        learner.description, learner.new_labels = description, project.settings.new_labels
        # The sample is drawn from the database instead.
        plan = self._plan.model_copy(update={"sample": None})
        active = ActiveLearner(learner, plan, safetensors.torch.load_file(project.folder / FIRST_WEIGHTS))
        items = project.items()
        active.labelled = [items[item].example(labels) for item, labels in self._last().learned.items()]
        return active

    def train(self, reset: bool = False) -> bool:
        """False if no label has changed since the last round. `reset`: from the first weights, even so."""
        items, last = self._project.items(), self._last()
        learned, dev = split_labels(items, outcome(history(self._project)).settled)
        if not learned or (not reset and (learned, dev) == (last.learned, last.dev)):
            return False
        active, learner = self._active, self._active.learner
        if reset:
            active.labelled = []
        active.update(*([items[item].example(labels) for item, labels in side.items()] for side in (learned, dev)))
        credit = DataSource(name=OWN, credit="a labelling project", terms="its owner's", examples=len(learned))
        learner.description = learner.description.model_copy(update={"sources": [credit]})
        answers = answers_of(learner, [item for item in items.values() if item.role == "dev"])
        save_model(self._project.folder, learner)
        self._project.put_round(Round(last.number + (learned != last.learned), learned, dev, answers))
        return True

    def propose(self, count: int) -> list[Item]:
        """Items that nobody has been given. Until the dev items are out, they are up to half, mixed in unmarked."""
        project, items = self._project, self._project.items()
        dev = [item for item in items.values() if item.role == "dev"]
        judged = {judgement.item for judgement in history(project)}
        waiting = [item for item in dev if not item.proposed and item.id not in judged]
        batch = waiting[: (count + 1) // 2]
        seed, size = f"{self._recipe.schedule.seed} {len(items)}", max(self._plan.sample or pool_size(project), count)
        candidates = draw(project, size, False, items, LeakGuard(item.text for item in dev), seed)
        if candidates and (wanted := count - len(batch)):
            trained = len(project.settings.new_labels) < len(project.model.labels) or project.model.reads == "towers"
            batch += [candidates[at] for at in self._active.query([c.example() for c in candidates], wanted, trained)]
        batch += [item for item in waiting if item not in batch][: count - len(batch)]
        random.Random(seed).shuffle(batch)
        with project.database:
            project.put_items(item._replace(proposed=True) for item in batch)
        return batch

    def _last(self) -> Round:
        return [Round(0, {}, {}, {}), *self._project.rounds()][-1]


@contextmanager
def open_rounds(project: Project) -> Iterator[Rounds]:
    """One command at a time trains or proposes. Labels may come in meanwhile."""
    try:
        with filelock.FileLock(project.folder / ".lock", timeout=0):
            yield Rounds(project)
    except filelock.Timeout:
        raise InvalidInputError(f"another command is training {project.folder}; wait for it to end") from None
