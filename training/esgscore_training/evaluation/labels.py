"""Benchmarks of the models that label one text: topics, sentiment and ESG issues."""

import asyncio
from collections.abc import Sequence

import numpy as np

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import Figure
from esgscore_server.scorer import Scorer
from esgscore_server.tasks import ESG, SENTIMENT, TOPICS
from esgscore_training.evaluation.cases import Answers, Cases, Findings, groups_of
from esgscore_training.examples import Example, label_matrix
from esgscore_training.measures import Array, calibration_error, likeliest, macro_f1, mean, measure
from esgscore_training.sources.ndc import RESPONSES, SECTOR_TOPICS


def label_answers(scorer: Scorer, task: str, examples: Sequence[Example], labels: Sequence[str]) -> Answers:
    [scores] = asyncio.run(scorer.label([task], [example.text for example in examples]))
    if missing := set(labels) - set(scores.model.manifest.labels):
        raise InvalidInputError(f"{scores.model.manifest.id} lacks the benchmark's labels {', '.join(sorted(missing))}")
    columns, truth = [scores.column(label) for label in labels], label_matrix(examples, labels)[0]
    return Answers(
        "", labels, groups_of(examples), truth, scores.probabilities[:, columns], scores.selected[:, columns]
    )


def f1_figure(name: str, answers: Answers) -> Figure:
    return measure(name, macro_f1, answers.groups, answers.truth, answers.selected)


def likeliest_calibration(name: str, answers: Answers) -> Figure:
    chances = answers.probabilities
    return measure(name, calibration_error, answers.groups, answers.truth[likeliest(chances)], chances.max(1))


def overall_calibration(name: str, answers: Answers) -> Figure:
    return measure(name, calibration_error, answers.groups, answers.truth, answers.probabilities)


def sectors(cases: Cases) -> Findings:
    answers = label_answers(cases.scorer, TOPICS.name, cases.examples, TOPICS.labels)
    return sector_findings(cases.examples, answers.probabilities)


def sector_findings(examples: Sequence[Example], topics: Array) -> Findings:
    """`topics` has the probability of each of the sixteen."""

    def among(labels: Sequence[str]) -> Answers:
        truth, chances = label_matrix(examples, labels)[0], topics[:, list(map(TOPICS.labels.index, labels))]
        rows = truth.any(1)
        groups = np.array(groups_of(examples))[rows].tolist()
        return Answers("", labels, groups, truth[rows], chances[rows], likeliest(chances[rows]))

    sector, response = among(list(SECTOR_TOPICS.values())), among(RESPONSES)
    yield f1_figure("macro-F1", sector)
    yield measure("adaptation or mitigation, accuracy", mean, response.groups, response.truth[response.selected])
    yield likeliest_calibration("calibration error", sector)
    yield overall_calibration("calibration error, all labels", sector)
    yield sector


def sentiment(cases: Cases) -> Findings:
    answers = label_answers(cases.scorer, SENTIMENT.name, cases.examples, SENTIMENT.labels)
    answers = answers._replace(selected=likeliest(answers.probabilities))
    yield f1_figure("macro-F1", answers)
    yield likeliest_calibration("calibration error", answers)
    yield answers


def esg_news(cases: Cases) -> Findings:
    for language in ("en", "fr"):
        examples = [example for example in cases.examples if example.language == language]
        answers = label_answers(cases.scorer, ESG.name, examples, ESG.labels)
        answers = answers._replace(name=language, selected=likeliest(answers.probabilities))
        in_top_three = np.take_along_axis(answers.truth, np.argsort(-answers.probabilities)[:, :3], axis=1).any(1)
        yield f1_figure(f"macro-F1, {language}", answers)
        yield measure(f"top-3 accuracy, {language}", mean, answers.groups, in_top_three)
        yield likeliest_calibration(f"calibration error, {language}", answers)
        yield overall_calibration(f"calibration error, all labels, {language}", answers)
        yield answers


def esg_headlines(cases: Cases) -> Findings:
    answers = label_answers(cases.scorer, ESG.name, cases.examples, ESG.labels)
    yield f1_figure("multi-label macro-F1", answers)
    yield likeliest_calibration("calibration error", answers)
    yield overall_calibration("calibration error, all labels", answers)
    yield answers
