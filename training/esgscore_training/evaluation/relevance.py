"""Benchmarks of relevance on pairs of a theme and a passage."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import ndcg_score

from esgscore_server.scorer import Scorer
from esgscore_server.tasks import RELEVANCE
from esgscore_training.evaluation.cases import Answers, Cases, Findings, groups_of
from esgscore_training.examples import Example, label_matrix
from esgscore_training.measures import Array, auc, calibration_error, mean, measure
from esgscore_training.sources import ndc


def pair_answers(scorer: Scorer, examples: Sequence[Example]) -> Answers:
    passages = defaultdict(list)
    for example in examples:
        passages[example.query].append(example.text)
    distinct = list(dict.fromkeys(example.text for example in examples))
    asked = [([theme], texts) for theme, texts in passages.items()]
    # Two towers read each passage once if all themes come together, which pays while themes share passages.
    if not scorer.bundle(RELEVANCE.name).manifest.reads_pairs and len(passages) * len(distinct) <= 1000 * len(examples):
        asked = [(list(passages), distinct)]
    found: dict[tuple[str, str], tuple[float, bool]] = {}
    for themes, texts in asked:
        for theme, ranking in zip(themes, asyncio.run(scorer.relate(themes, texts)), strict=True):
            scores, column, wanted = ranking.scores, ranking.scores.column("relevant"), set(passages[theme])
            for row, index in enumerate(ranking.indices):
                if texts[index] in wanted:
                    found[theme, texts[index]] = scores.probabilities[row, column], scores.selected[row, column]
    chances, selected = (
        np.array(side)[:, None] for side in zip(*(found[e.query, e.text] for e in examples), strict=True)
    )
    truth = label_matrix(examples, RELEVANCE.labels)[0]
    return Answers("", RELEVANCE.labels, groups_of(examples), truth, chances, selected)


def best_cut(answers: Answers) -> float:
    """The threshold with the best accuracy."""
    chances = answers.probabilities
    return float(max(np.unique(chances), key=lambda cut: np.mean((chances >= cut) == answers.truth)))


def sdg(cases: Cases) -> Findings:
    answers = pair_answers(cases.scorer, cases.examples)
    cut = best_cut(answers if cases.split == "dev" else pair_answers(cases.scorer, cases.of("dev")))
    answers = answers._replace(selected=answers.probabilities >= cut)
    yield measure("accuracy", mean, answers.groups, answers.selected == answers.truth)
    yield measure("AUC", auc, answers.groups, answers.truth, answers.probabilities)
    yield measure("nDCG@10", mean, *_gains(cases))
    yield measure("calibration error", calibration_error, answers.groups, answers.truth, answers.probabilities)
    yield answers


def _gains(cases: Cases) -> tuple[list[str], Array]:
    """Per country and target, how well it ranks that country's linked passages."""
    by_country = defaultdict(list)
    for link in ndc.sdg_links(cases.folder):
        if link.split == cases.split:
            by_country[link.group].append(link)
    countries, gains = [], []
    for country, links in by_country.items():
        linked = {(link.query, link.text) for link in links}
        targets, passages = sorted({link.query for link in links}), sorted({link.text for link in links})
        if len(passages) > 1:
            for target, ranking in zip(targets, asyncio.run(cases.scorer.relate(targets, passages)), strict=True):
                hits = [(target, passages[index]) in linked for index in ranking.indices]
                countries.append(country)
                gains.append(ndcg_score([hits], [range(len(hits), 0, -1)], k=10))
    return countries, np.array(gains)


def ranking_quality(cases: Cases) -> Findings:
    answers = pair_answers(cases.scorer, cases.examples)
    yield measure("AUC", auc, answers.groups, answers.truth, answers.probabilities)
    yield answers
