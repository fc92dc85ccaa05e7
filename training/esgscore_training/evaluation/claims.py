"""Benchmarks of claims against their evidence."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from esgscore_server.decisions import VerdictName
from esgscore_server.scorer import Scorer
from esgscore_server.tasks import CLAIMS
from esgscore_training.evaluation.cases import Answers, Cases, Findings, groups_of
from esgscore_training.evaluation.labels import f1_figure, likeliest_calibration
from esgscore_training.examples import Example, label_matrix
from esgscore_training.measures import likeliest, macro_f1, mean, measure
from esgscore_training.sources.claims import ipcc_statements

_VERDICTS = (*CLAIMS.labels, "disputed")
_EVIDENCE_SIZES, _GROWN_CLAIMS = (5, 50, 1000), 12


def _by_claim(examples: Sequence[Example]) -> list[list[Example]]:
    claims = defaultdict(list)
    for example in examples:
        claims[example.group, example.query].append(example)
    return list(claims.values())


def claim_findings(scorer: Scorer, examples: Sequence[Example]) -> Findings:
    claims = _by_claim(examples)
    checked = asyncio.run(scorer.check([(pairs[0].query, [e.text for e in pairs]) for pairs in claims]))
    examples = [example for pairs in claims for example in pairs]
    columns = [checked[0][1].scores.column(label) for label in CLAIMS.labels]
    chances = np.concatenate([ranking.scores.probabilities[:, columns] for _, ranking in checked])
    selected = np.concatenate([ranking.scores.selected[:, columns] for _, ranking in checked])
    selected[:, -1] |= ~selected.any(1)  # as the response does for a piece in another language
    truth = label_matrix(examples, CLAIMS.labels)[0]
    answers = Answers("", CLAIMS.labels, groups_of(examples), truth, chances, selected)
    yield f1_figure("pairs, macro-F1", answers)
    if (sided := truth[:, :2].any(1)).any():
        groups = np.array(answers.groups)[sided].tolist()
        yield measure("support or refute, macro-F1", macro_f1, groups, truth[sided, :2], likeliest(chances[sided, :2]))
    verdicts = [list(map(_true_verdict, claims)), [verdict for verdict, _ in checked]]
    groups = [pairs[0].group for pairs in claims]
    yield measure("verdicts, macro-F1", macro_f1, groups, *(np.equal.outer(side, _VERDICTS) for side in verdicts))
    yield likeliest_calibration("calibration error", answers)
    yield answers


def _true_verdict(pairs: Sequence[Example]) -> VerdictName:
    """CLIMATE-FEVER's own rule: any evidence on both sides makes a claim disputed."""
    supported, refuted = (any(side in example.labels for example in pairs) for side in ("supports", "refutes"))
    if supported and refuted:
        return "disputed"
    return "supports" if supported else "refutes" if refuted else "not_enough_info"


def more_evidence(cases: Cases) -> Findings:
    """Claims with their own five sentences, filled up with statements of the IPCC drawn at random."""
    claims, statements = _by_claim(cases.examples)[:_GROWN_CLAIMS], ipcc_statements(cases.folder)
    asked = [
        (pairs[0].query, [e.text for e in pairs] + random.Random(pairs[0].query).sample(statements, len(statements)))
        for pairs in claims
    ]
    groups, truth = [pairs[0].group for pairs in claims], np.array(list(map(_true_verdict, claims)))
    for size in _EVIDENCE_SIZES:
        checked = asyncio.run(cases.scorer.check([(claim, evidence[:size]) for claim, evidence in asked], top_k=1))
        verdicts = np.array([verdict for verdict, _ in checked])
        yield measure(f"share disputed, {size:,} sentences", mean, groups, verdicts == "disputed")
        yield measure(f"verdict accuracy, {size:,} sentences", mean, groups, verdicts == truth)
