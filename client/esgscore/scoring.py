"""The main job: every sentence of some documents, scored for topics, sentiment and ESG issues."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from esgscore.client import Client
from esgscore.documents import Passage
from esgscore.v1 import scoring_pb2 as pb

TASKS = ("topics", "sentiment", "esg")

# Sentences scored between two writes: enough to keep a server busy, and few enough to show progress.
_STEP = 512


class ScoredSentence(NamedTuple):
    file: Path
    passage: Passage
    # Per task, every label best first.
    labels: dict[str, Sequence[pb.LabelScore]]
    models: tuple[pb.ModelRef, ...]
    unsupported_language: str


def score_documents(
    client: Client, documents: Mapping[Path, Sequence[Passage]], language: str
) -> Iterator[ScoredSentence]:
    sentences = [(file, passage) for file, passages in documents.items() for passage in passages]
    for start in range(0, len(sentences), _STEP):
        step = sentences[start : start + _STEP]
        texts = [passage.text for _, passage in step]
        classified = client.classify_sentences(texts, language=language)
        identified = client.identify_esg_issues(texts, language=language)
        for (file, passage), sentence, esg in zip(step, classified, identified, strict=True):
            yield ScoredSentence(
                file,
                passage,
                dict(zip(TASKS, (sentence.topics, sentence.sentiments, esg.issues), strict=True)),
                (sentence.topic_model, sentence.sentiment_model, esg.model),
                sentence.unsupported_language or esg.unsupported_language,
            )
