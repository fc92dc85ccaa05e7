"""Writes the core's answers as protobuf messages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version

import numpy as np
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.corpus import Corpus
from esgscore_server.decisions import VerdictName
from esgscore_server.model import Model
from esgscore_server.scorer import Ranking, Scorer, Scores
from esgscore_server.tasks import CLAIMS, PILLARS, TOPICS

_PILLAR_OF = {issue: pillar for pillar, issues in PILLARS.items() for issue in issues}


def sentences(facets: Mapping[str, Scores]) -> pb.ClassifySentenceResponse:
    response = pb.ClassifySentenceResponse()
    for index in range(len(next(iter(facets.values())).unsupported)):
        result = response.results.add()
        for task, scores in facets.items():
            topics = task == TOPICS.name
            _add_labels(result.topics if topics else result.sentiments, scores, index)
            (result.topic_model if topics else result.sentiment_model).CopyFrom(reference(scores.model))
            result.unsupported_language = result.unsupported_language or scores.unsupported[index]
    return response


def issues(scores: Scores) -> pb.IdentifyESGIssuesResponse:
    response, model = pb.IdentifyESGIssuesResponse(), reference(scores.model)
    for index, language in enumerate(scores.unsupported):
        result = response.results.add(model=model, unsupported_language=language)
        _add_labels(result.issues, scores, index)
        pillars: dict[str, pb.LabelScore] = {}
        for issue in result.issues:
            if (name := _PILLAR_OF.get(issue.label)) is not None:
                if name not in pillars:
                    pillars[name] = result.pillars.add(label=name, probability=issue.probability, span=issue.span)
                pillars[name].selected |= issue.selected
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
        for evidence, passage in zip(result.evidence, ranking.passages, strict=False):
            evidence.passage.CopyFrom(passage)
    return response


def info(scorer: Scorer, corpora: Mapping[str, Corpus]) -> pb.GetInfoResponse:
    models: Sequence[pb.ModelInfo] = [
        pb.ModelInfo(
            model=reference(model),
            task=task,
            labels=model.manifest.labels,
            languages=model.manifest.languages,
            window_tokens=model.manifest.window_tokens,
            reads_pairs=model.manifest.reads_pairs,
        )
        for task, model in scorer.models.items()
    ]
    return pb.GetInfoResponse(
        version=version("esgscore"),
        models=models,
        limits=pb.Limits(**asdict(scorer.limits)),
        device="cpu",
        threads=len(scorer.batcher.threads),
        corpora=[
            pb.CorpusInfo(
                name=name, documents=corpus.manifest.documents, passages=len(corpus), columns=corpus.manifest.columns
            )
            for name, corpus in corpora.items()
        ],
    )


def reference(model: Model) -> pb.ModelRef:
    return pb.ModelRef(id=model.manifest.id, version=model.version)


def _add_labels(target: RepeatedCompositeFieldContainer[pb.LabelScore], scores: Scores, index: int) -> None:
    labels, chances = scores.model.manifest.labels, scores.probabilities[index].tolist()
    selected, spans = scores.selected[index].tolist(), scores.spans[index].tolist()
    for column in np.argsort(-scores.probabilities[index], kind="stable").tolist():
        span = target.add(label=labels[column], probability=chances[column], selected=selected[column]).span
        span.start, span.end = spans[column]
