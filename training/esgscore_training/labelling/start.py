"""Starts a labelling project."""

import random
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import safetensors.torch

from esgscore.analysis.inputs import Reader
from esgscore.errors import InvalidInputError
from esgscore_server.tasks import TASKS
from esgscore_training.active.plan import Plan
from esgscore_training.label_cells import QUERY_COLUMNS
from esgscore_training.labelling import label_studio
from esgscore_training.labelling.pool import draw, fill_pool
from esgscore_training.labelling.project import FIRST_WEIGHTS, Item, Project, Round, Settings, create_database
from esgscore_training.labelling.rounds import answers_of, save_model
from esgscore_training.learner import Learner
from esgscore_training.own.model import OwnModel
from esgscore_training.splits import LeakGuard

_EPOCHS = 4


def start_project(
    folder: Path,
    reader: Reader,
    model: OwnModel,
    plan: Plan,
    queries: Sequence[str],
    group_column: str | None,
    dev_size: int,
) -> None:
    """The folder appears whole or not at all."""
    if folder.exists() and any(folder.iterdir()):
        raise InvalidInputError(f"{folder} is not empty; choose another folder")
    if queries and model.task not in QUERY_COLUMNS:
        raise InvalidInputError(f"{model.task} has no themes or claims; name your own labels with --label")
    recipe = model.recipe(_EPOCHS)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".label-", dir=folder.parent) as scratch:
        (staged := Path(scratch, "project")).mkdir()
        with closing(create_database(staged)) as database, database:
            query_column = None if queries else QUERY_COLUMNS.get(model.task)
            fill_pool(database, reader, query_column, group_column, recipe.schedule.seed)
            learner = model.learner(recipe)
            settings = Settings(
                model=learner.description,
                plan=plan,
                recipe=recipe.model_dump(mode="json"),
                new_labels=learner.new_labels,
                queries=list(dict.fromkeys(queries)),
            )
            database.execute("INSERT INTO settings VALUES (?)", [settings.model_dump_json()])
            project = Project(staged, database)
            project.put_items(dev := _dev_items(project, learner, dev_size))
            if not learner.new_labels:
                project.put_round(Round(0, {}, {}, answers_of(learner, dev)))
        safetensors.torch.save_file(learner.network.tuned_weights(), staged / FIRST_WEIGHTS)
        save_model(staged, learner)
        (staged / label_studio.CONFIG).write_text(label_studio.config(settings.model), encoding="utf-8")
        staged.replace(folder)


def _dev_items(project: Project, learner: Learner, size: int) -> list[Item]:
    """Fixed from the start, so that every round is measured on the same ones."""
    task, seed = TASKS[project.model.task], f"{learner.recipe.schedule.seed} dev"
    if not project.settings.queries:
        return draw(project, size, True, (), LeakGuard(()), seed)[:size]
    # Nearly all pairs drawn by chance are unrelated, so half are those that the first model takes to be related.
    drawn = draw(project, max(size, project.settings.plan.sample or 0), True, (), LeakGuard(()), seed)
    chances = learner.probabilities([item.example() for item in drawn])
    related = chances[:, [label != task.background for label in project.model.labels]].sum(1)
    ranked, chance = [drawn[at] for at in np.argsort(-related, kind="stable")], random.Random(seed)
    # From the likeliest twentieth, since the very likeliest would all be easy.
    top = ranked[: max(size // 2, len(ranked) // 20)]
    chosen = chance.sample(top, min(len(top), size // 2))
    rest = ranked[len(top) :]
    chosen += chance.sample(rest, min(len(rest), size - len(chosen)))
    return chance.sample(chosen, len(chosen))
