"""Writes the core's answers as protobuf messages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version

import numpy as np
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.bundle import Bundle
from esgscore_server.corpus import Corpus
from esgscore_server.decisions import VerdictName
from esgscore_server.model import Model
from esgscore_server.scorer import Scorer
from esgscore_server.scores import Ranking, Scores
from esgscore_server.tasks import CLAIMS, PILLARS, TOPICS

_VERSION = version("esgscore")


def sentences(facets: Mapping[str, Scores]) -> pb.ClassifySentenceResponse:
    response = pb.ClassifySentenceResponse()
    results = [response.results.add() for _ in next(iter(facets.values())).unsupported]
    for task, scores in facets.items():
        topics = task == TOPICS.name
        _add_labels([result.topics if topics else result.sentiments for result in results], scores)
        for result, model, language in zip(results, scores.answered_by, scores.unsupported, strict=True):
            _name(result.topic_model if topics else result.sentiment_model, model)
            if language and not result.unsupported_language:
                result.unsupported_language = language
    return response


def issues(scores: Scores) -> pb.IdentifyESGIssuesResponse:
    response = pb.IdentifyESGIssuesResponse()
    results = [response.results.add(unsupported_language=language) for language in scores.unsupported]
    _add_labels([result.issues for result in results], scores)
    for result, model in zip(results, scores.answered_by, strict=True):
        _name(result.model, model)
    labels, rows = scores.model.manifest.labels, np.arange(len(results))[:, None]
    members = {pillar: np.array([label in own for label in labels]) for pillar, own in PILLARS.items()}
    if pillars := [pillar for pillar, own in members.items() if own.any()]:
        member = np.array([members[pillar] for pillar in pillars])
        best = np.where(member, scores.probabilities[:, None], -1).argmax(-1)
        selected = (member & scores.selected[:, None]).any(-1)
        summed = replace(
            scores, probabilities=scores.probabilities[rows, best], selected=selected, spans=scores.spans[rows, best]
        )
        _add_labels([result.pillars for result in results], summed, pillars)
    return response


def relevance(rankings: Iterable[Ranking]) -> pb.ScoreRelevanceResponse:
    response = pb.ScoreRelevanceResponse()
    for ranking in rankings:
        scores, column = ranking.scores, ranking.scores.column("relevant")
        result = response.results.add(model=reference(scores.model), unsupported_language=ranking.query_unsupported)
        columns = (array[:, column].tolist() for array in (scores.probabilities, scores.selected, scores.spans))
        for index, language, chance, relevant, span in zip(ranking.indices, scores.unsupported, *columns, strict=True):
            match = result.matches.add(
                passage_index=index, probability=chance, relevant=relevant, unsupported_language=language
            )
            match.span.start, match.span.end = span
        _name_others(result.matches, scores)
        for match, passage in zip(result.matches, ranking.passages, strict=False):
            match.passage.CopyFrom(passage)
    return response


def claims(checked: Iterable[tuple[VerdictName, Ranking]]) -> pb.CheckClaimResponse:
    response = pb.CheckClaimResponse()
    for verdict, ranking in checked:
        scores = ranking.scores
        result = response.results.add(
            verdict=f"VERDICT_{verdict.upper()}",
            model=reference(scores.model),
            unsupported_language=ranking.query_unsupported,
        )
        labels = scores.model.manifest.labels
        for row, index in enumerate(ranking.indices):
            stance = labels[scores.selected[row].argmax()] if scores.selected[row].any() else str(CLAIMS.background)
            evidence = result.evidence.add(
                evidence_index=index,
                stance=f"STANCE_{stance.upper()}",
                unsupported_language=scores.unsupported[row],
                **{
                    f"{label}_probability": p
                    for label, p in zip(labels, scores.probabilities[row].tolist(), strict=True)
                },
            )
            evidence.span.start, evidence.span.end = scores.spans[row, 0].tolist()
        _name_others(result.evidence, scores)
        for evidence, passage in zip(result.evidence, ranking.passages, strict=False):
            evidence.passage.CopyFrom(passage)
    return response


def info(scorer: Scorer, corpora: Mapping[str, Corpus]) -> pb.GetInfoResponse:
    def described(students: bool) -> list[pb.ModelInfo]:
        return [
            pb.ModelInfo(
                model=reference(bundle),
                task=bundle.manifest.task,
                labels=bundle.manifest.labels,
                languages=bundle.manifest.languages,
                window_tokens=bundle.manifest.window_tokens,
                reads_pairs=bundle.manifest.reads_pairs,
            )
            for bundle in scorer.lineup.bundles
            if bool(bundle.manifest.student) == students
        ]

    return pb.GetInfoResponse(
        version=_VERSION,
        models=described(students=False),
        students=described(students=True),
        limits=pb.Limits(**asdict(scorer.limits)),
        device=scorer.lineup.loader.device,
        threads=len(scorer.batcher.threads),
        corpora=[
            pb.CorpusInfo(
                name=name, documents=corpus.manifest.documents, passages=len(corpus), columns=corpus.manifest.columns
            )
            for name, corpus in corpora.items()
        ],
    )


def reference(model: Model | Bundle) -> pb.ModelRef:
    return pb.ModelRef(id=model.manifest.id, version=model.version)


def _name(target: pb.ModelRef, model: Model) -> None:
    target.id, target.version = model.manifest.id, model.version


def _name_others(items: Iterable[pb.Match | pb.EvidenceResult], scores: Scores) -> None:
    if scores.answered_by.count(scores.model) < len(scores.answered_by):
        for item, model in zip(items, scores.answered_by, strict=True):
            if model is not scores.model:
                _name(item.model, model)


def _add_labels(
    targets: Sequence[RepeatedCompositeFieldContainer[pb.LabelScore]], scores: Scores, labels: Sequence[str] = ()
) -> None:
    """Each text's labels to its target, best first."""
    labels, orders = labels or scores.model.manifest.labels, np.argsort(-scores.probabilities, kind="stable")
    columns = (array.tolist() for array in (orders, scores.probabilities, scores.selected, scores.spans))
    for target, order, chances, selected, spans in zip(targets, *columns, strict=True):
        for column in order:
            span = target.add(label=labels[column], probability=chances[column], selected=selected[column]).span
            span.start, span.end = spans[column]
