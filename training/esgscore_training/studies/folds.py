"""A topics recipe on folds of countries, since the test countries alone are few."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from esgscore.errors import InvalidInputError
from esgscore_server.tasks import TOPICS
from esgscore_training.evaluation.cases import Findings
from esgscore_training.evaluation.labels import sector_findings
from esgscore_training.examples import Example
from esgscore_training.recipe import Recipe
from esgscore_training.sources import SOURCES
from esgscore_training.studies.runs import train_and_predict, with_examples

_FOLDS = 3


def country_folds(recipe: Recipe, folder: Path, output: Path) -> Findings:
    """Every sector passage is scored by the one model that saw nothing of its country. Test countries train none."""
    if recipe.description().labels != list(TOPICS.labels):
        raise InvalidInputError(f"{recipe.id} does not label the sixteen topics")
    passages = SOURCES["ndc_sectors"].load(folder)
    countries = sorted({passage.group for passage in passages})
    random.Random(0).shuffle(countries)
    cases: list[Example] = []
    chances = []
    for fold in range(_FOLDS):
        held_out = set(countries[fold::_FOLDS])
        replaced = {
            name: with_examples(
                SOURCES[name],
                [replace(e, split="test") if e.group in held_out else e for e in SOURCES[name].load(folder)],
            )
            for name in {*recipe.train, *recipe.dev}
        }
        scored = [passage for passage in passages if passage.group in held_out]
        cases += scored
        chances.append(train_and_predict(recipe, replaced, scored, folder, output / f"fold-{fold + 1}")[0])
    return sector_findings(cases, np.concatenate(chances))
