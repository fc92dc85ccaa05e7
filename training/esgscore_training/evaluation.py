"""The public benchmarks, run through the same code that serves."""

import asyncio
import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from esgscore.errors import InvalidInputError
from esgscore_server import decisions
from esgscore_server.bundle import find_bundles
from esgscore_server.limits import Limits
from esgscore_server.scorer import Scorer
from esgscore_server.startup import open_scorer
from esgscore_server.tasks import CLAIMS, ESG, SENTIMENT, TOPICS, Task
from esgscore_training.examples import Example, MissingDataError, label_matrix
from esgscore_training.measures import Array, Figure, auc, calibration_error, likeliest, macro_f1, mean, measure
from esgscore_training.sources import SOURCES
from esgscore_training.sources.ndc import RESPONSES, SECTOR_TOPICS
from esgscore_training.splits import Split
from esgscore_training.whole_plans import whole_plan_figures

log = logging.getLogger(__name__)

_VERDICTS = (*CLAIMS.labels, "disputed")


class Cases(NamedTuple):
    scorer: Scorer
    examples: list[Example]
    dev: list[Example]
    folder: Path


def _groups(examples: Sequence[Example]) -> list[str]:
    return [example.group for example in examples]


def _relevance(scorer: Scorer, examples: Sequence[Example]) -> tuple[Array, Array]:
    """Per example, whether it is relevant and the model's probability."""
    themes = list(dict.fromkeys(example.query for example in examples))
    if scorer.models["relevance"].manifest.reads_pairs:
        asked = [([theme], [e.text for e in examples if e.query == theme]) for theme in themes]
    else:
        asked = [(themes, list(dict.fromkeys(example.text for example in examples)))]
    chances: dict[tuple[str, str], float] = {}
    for queries, passages in asked:
        for theme, ranking in zip(queries, asyncio.run(scorer.relate(queries, passages)), strict=True):
            column = ranking.scores.probabilities[:, ranking.scores.column("relevant")]
            chances |= {(theme, passages[index]): chance for index, chance in zip(ranking.indices, column, strict=True)}
    return np.array([bool(e.labels) for e in examples]), np.array([chances[e.query, e.text] for e in examples])


def _labelled(
    scorer: Scorer, task: Task, examples: Sequence[Example], labels: Sequence[str]
) -> tuple[Array, Array, Array]:
    """Per example and label: the truth, the probability, and whether the model selects it."""
    [scores] = asyncio.run(scorer.label([task.name], [example.text for example in examples]))
    if missing := set(labels) - set(scores.model.manifest.labels):
        raise InvalidInputError(f"{scores.model.manifest.id} lacks the benchmark's labels {', '.join(sorted(missing))}")
    columns = [scores.column(label) for label in labels]
    return label_matrix(examples, labels)[0], scores.probabilities[:, columns], scores.selected[:, columns]


def _top_calibration(name: str, groups: Sequence[str], truth: Array, chances: Array) -> Figure:
    return measure(name, calibration_error, groups, truth[likeliest(chances)], chances.max(1))


def _sdg(cases: Cases) -> Iterator[Figure]:
    dev_truth, dev_chances = _relevance(cases.scorer, cases.dev)
    threshold = max(np.unique(dev_chances), key=lambda cut: np.mean((dev_chances >= cut) == dev_truth))
    truth, chances = _relevance(cases.scorer, cases.examples)
    groups = _groups(cases.examples)
    yield measure("accuracy", mean, groups, (chances >= threshold) == truth)
    yield measure("AUC", auc, groups, truth, chances)
    yield measure("calibration error", calibration_error, groups, truth, chances)


def _relevance_auc(cases: Cases) -> Iterator[Figure]:
    yield measure("AUC", auc, _groups(cases.examples), *_relevance(cases.scorer, cases.examples))


def _sectors(cases: Cases) -> Iterator[Figure]:
    sectors = list(SECTOR_TOPICS.values())
    truth, chances, _ = _labelled(cases.scorer, TOPICS, cases.examples, [*sectors, *RESPONSES])
    groups, split = np.array(_groups(cases.examples)), len(sectors)
    rows = truth[:, :split].any(1)
    yield measure("macro-F1", macro_f1, groups[rows].tolist(), truth[rows, :split], likeliest(chances[rows, :split]))
    right = truth[:, split:][likeliest(chances[:, split:])]
    yield measure("adaptation or mitigation, accuracy", mean, groups.tolist(), right)
    yield _top_calibration("calibration error", groups[rows].tolist(), truth[rows, :split], chances[rows, :split])


def _sentiment(cases: Cases) -> Iterator[Figure]:
    truth, chances, _ = _labelled(cases.scorer, SENTIMENT, cases.examples, SENTIMENT.labels)
    yield measure("macro-F1", macro_f1, _groups(cases.examples), truth, likeliest(chances))
    yield _top_calibration("calibration error", _groups(cases.examples), truth, chances)


def _esg_news(cases: Cases) -> Iterator[Figure]:
    for language in ("en", "fr"):
        examples = [example for example in cases.examples if example.language == language]
        truth, chances, _ = _labelled(cases.scorer, ESG, examples, ESG.labels)
        in_top_three = np.take_along_axis(truth, np.argsort(-chances)[:, :3], axis=1).any(1)
        yield measure(f"macro-F1, {language}", macro_f1, _groups(examples), truth, likeliest(chances))
        yield measure(f"top-3 accuracy, {language}", mean, _groups(examples), in_top_three)
        yield _top_calibration(f"calibration error, {language}", _groups(examples), truth, chances)


def _esg_headlines(cases: Cases) -> Iterator[Figure]:
    truth, _, selected = _labelled(cases.scorer, ESG, cases.examples, ESG.labels)
    yield measure("multi-label macro-F1", macro_f1, _groups(cases.examples), truth, selected)


def _claims(cases: Cases) -> Iterator[Figure]:
    claims = defaultdict(list)
    for example in cases.examples:
        claims[example.group].append(example)
    checked = asyncio.run(cases.scorer.check([(pairs[0].query, [e.text for e in pairs]) for pairs in claims.values()]))
    examples = [example for pairs in claims.values() for example in pairs]
    columns = [checked[0][1].scores.column(label) for label in CLAIMS.labels]
    chances = np.concatenate([ranking.scores.probabilities[:, columns] for _, ranking in checked])
    truth, groups = label_matrix(examples, CLAIMS.labels)[0], np.array(_groups(examples))
    yield measure("pairs, macro-F1", macro_f1, groups.tolist(), truth, likeliest(chances))
    sided = truth[:, :2].any(1)
    yield measure(
        "support or refute, macro-F1", macro_f1, groups[sided].tolist(), truth[sided, :2], likeliest(chances[sided, :2])
    )
    verdicts = [[_true_verdict(pairs) for pairs in claims.values()], [verdict for verdict, _ in checked]]
    yield measure("verdicts, macro-F1", macro_f1, list(claims), *(np.equal.outer(side, _VERDICTS) for side in verdicts))
    yield _top_calibration("calibration error", groups.tolist(), truth, chances)


def _true_verdict(pairs: Sequence[Example]) -> decisions.VerdictName:
    """CLIMATE-FEVER's own rule: any evidence on both sides makes a claim disputed."""
    supported, refuted = (any(side in example.labels for example in pairs) for side in ("supports", "refutes"))
    if supported and refuted:
        return "disputed"
    return "supports" if supported else "refutes" if refuted else "not_enough_info"


BENCHMARKS: dict[str, tuple[str, Callable[[Cases], Iterator[Figure]]]] = {
    "sdg": ("sdg_pairs", _sdg),
    "unseen-themes": ("unseen_themes", _relevance_auc),
    "whole-plans": ("sdg_links", lambda cases: whole_plan_figures(cases.scorer, cases.examples, cases.folder)),
    "outside": ("sdg_benchmark", _relevance_auc),
    "sectors": ("ndc_sectors", _sectors),
    "disclosures": ("climate_sentiment", _sentiment),
    "esg-news": ("ml_esg", _esg_news),
    "esg-chinese": ("dynamic_esg", _esg_headlines),
    "climate-fever": ("climate_fever", _claims),
}


def evaluate_all(names: Sequence[str], split: Split, models: Path | None, folder: Path) -> Iterator[tuple[str, Figure]]:
    task_of = {name: SOURCES[source].task for name, (source, _) in BENCHMARKS.items()}
    if unknown := set(names) - {*task_of, *task_of.values()}:
        raise InvalidInputError(f"no benchmark {', '.join(unknown)}; name a task, or one of {', '.join(task_of)}")
    loaded = {}
    for name, (source, _) in BENCHMARKS.items():
        if not names or name in names or task_of[name] in names:
            try:
                loaded[name] = SOURCES[source].load(folder)
            except MissingDataError as error:
                if name in names:
                    raise
                log.warning("Skipping %s: %s", name, error)
    if not loaded:
        raise InvalidInputError(f"{folder} holds none of these benchmarks")
    unlimited = Limits(**{limit.name: sys.maxsize for limit in fields(Limits)})
    with open_scorer(find_bundles(models, {task_of[name] for name in loaded}), unlimited) as scorer:
        for name, examples in loaded.items():
            wanted, dev = ([example for example in examples if example.split == part] for part in (split, "dev"))
            for figure in BENCHMARKS[name][1](Cases(scorer, wanted, dev, folder)):
                yield name, figure
