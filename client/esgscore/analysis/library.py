"""Where evidence is sought: in files read now, or in a corpus that the server holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from esgscore.analysis.inputs import Inputs, Reader, Unit
from esgscore.analysis.outputs import Outcome
from esgscore.analysis.wording import shared_wording
from esgscore.citations import scored_text
from esgscore.client import Client
from esgscore.errors import InvalidInputError
from esgscore.jobs import Filters, Tier
from esgscore.profile import measured
from esgscore.v1 import scoring_pb2 as pb

_SPARE_CANDIDATES = 35
# Chosen on dev themes.
_WORDING_WEIGHT = 6
# A name, a title or a lone cell is no evidence, and matches loosely.
_LEAST_WORDS = 6


@dataclass(frozen=True)
class StoredCorpus:
    """A corpus by the name that the server knows, narrowed to passages whose columns hold one of these values."""

    name: str
    filters: Filters = field(default_factory=dict)


class Hit(NamedTuple):
    passage: pb.Passage
    probability: float
    relevant: bool


class Library:
    def __init__(
        self,
        client: Client,
        where: Inputs | StoredCorpus,
        unit: Unit,
        skip: Sequence[Path],
        tier: Tier | None,
        language: str,
    ) -> None:
        self._client, self._where, self._tier, self._language = client, where, tier, language
        self.outcome, self.model = Outcome(), pb.ModelRef()
        # By scored text, the first passage that has it.
        self._passages: dict[str, pb.Passage] = {}
        if isinstance(where, StoredCorpus):
            known = {corpus.name: corpus for corpus in client.info().corpora}.get(where.name, pb.CorpusInfo())
            self.columns = list(known.columns)
            narrowed = "".join(
                f", {name} = {v if isinstance(v, str) else ' or '.join(v)}" for name, v in where.filters.items()
            )
            self.description = f"the corpus {where.name}{narrowed}"
            return
        reader, names = Reader(where, unit, skip), []
        for source in reader:
            names.append(source.name)
            for item in source.items:
                self._passages.setdefault(item.passage.scored_text, source.citation(item))
        if not self._passages:
            raise InvalidInputError("these files hold no passage to search")
        self.columns, self.outcome = reader.columns, Outcome(problems=reader.problems, notices=reader.notices)
        self.description = (
            f"{len(self._passages):,} passages of {names[0] if len(names) == 1 else f'{len(names):,} files'}"
        )

    def search(self, queries: Sequence[str], count: int) -> list[list[Hit]]:
        """Per query, its best passages."""
        stored = self._where if isinstance(self._where, StoredCorpus) else None
        results = self._client.score_relevance(
            queries,
            self._passages,
            corpus=stored.name if stored else "",
            filters=stored.filters if stored else None,
            top_k=count + _SPARE_CANDIDATES,
            tier=self._tier,
            language=self._language,
        )
        self.model, passages = results[0].model, list(self._passages.values())
        self.outcome.notices += [
            f"Nothing can match {query[:60]!r}: the model does not know its language, {result.unsupported_language}"
            for query, result in zip(queries, results, strict=True)
            if result.unsupported_language
        ]
        if foreign := {match.unsupported_language for result in results for match in result.matches} - {""}:
            self.outcome.notices.append(
                f"Passages in {', '.join(sorted(foreign))} cannot match: the model does not know it"
            )
        found = [
            [Hit(m.passage if stored else passages[m.passage_index], m.probability, m.relevant) for m in result.matches]
            for result in results
        ]
        return [_best(query, hits)[:count] for query, hits in zip(queries, found, strict=True)]


def _best(query: str, hits: Sequence[Hit]) -> list[Hit]:
    """Those that match come first, by the model's log-odds and the query's own wording. Scraps are left out."""
    hits = [hit for hit in hits if measured(scored_text(hit.passage))[0] >= _LEAST_WORDS] or hits
    shared = shared_wording(query, [scored_text(hit.passage) for hit in hits])
    strengths = [_log_odds(hit.probability) + _WORDING_WEIGHT * share for hit, share in zip(hits, shared, strict=True)]
    return [hit for _, hit in sorted(zip(strengths, hits, strict=True), key=lambda p: (not p[1].relevant, -p[0]))]


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-7) / (1 - probability + 1e-7))
