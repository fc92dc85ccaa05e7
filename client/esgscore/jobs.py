"""Splits a job into calls that fit a server's limits, and joins their results in order. It does no I/O."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from google.protobuf.message import Message

from esgscore.checks import CORPUS_MATCHES, check_texts, check_top_k
from esgscore.errors import EsgscoreError, InvalidInputError
from esgscore.v1 import scoring_pb2 as pb

Tier = Literal["fast", "balanced", "accurate"]
Facet = Literal["topic", "sentiment"]
# By column, the value or values that it may have.
Filters = Mapping[str, str | Sequence[str]]
Result = TypeVar("Result")

# Work in one call, in `_cost`'s tokens. Short calls meet their deadlines and are cheap to retry.
_CALL_COST = 64_000
# A stored passage is taken to be this long, and with its source to count as this many scores.
_STORED_CHARACTERS, _STORED_SCORES = 1000, 40
_FACET_TASKS = {"topic": "topics", "sentiment": "sentiment"}


class Call(NamedTuple):
    request: Message
    # Per list in the request, where its first item stands in the job.
    offsets: dict[str, int]

    def renumber(self, error: EsgscoreError) -> EsgscoreError:
        """The server counts items within a call; the caller counts within the job."""
        shifted = re.sub(r"(\w+)\[(\d+)]", lambda at: f"{at[1]}[{int(at[2]) + self.offsets.get(at[1], 0)}]", str(error))
        error.args = (shifted,)
        return error


@dataclass(frozen=True)
class Job(Generic[Result]):
    method: str
    calls: Callable[[pb.GetInfoResponse], Iterable[Call]]
    # Adds one call's results to those so far. Calls arrive in order.
    join: Callable[[list[Result], Call, Any], None] = field(
        default=lambda results, _, response: results.extend(response.results)
    )


def classify(texts: Iterable[str], facets: Sequence[Facet], tier: Tier, language: str) -> Job[pb.SentenceResult]:
    if not set(facets) <= set(_FACET_TASKS):
        raise InvalidInputError(f"facets must be a list of {' and '.join(map(repr, _FACET_TASKS))}")
    names = [f"FACET_{facet.upper()}" for facet in facets]
    request = partial(pb.ClassifySentenceRequest, facets=names, tier=tier_name(tier), language=language)
    return _labelling("ClassifySentence", texts, {_FACET_TASKS[facet] for facet in facets or _FACET_TASKS}, request)


def identify(texts: Iterable[str], tier: Tier, language: str) -> Job[pb.IssuesResult]:
    request = partial(pb.IdentifyESGIssuesRequest, tier=tier_name(tier), language=language)
    return _labelling("IdentifyESGIssues", texts, {"esg"}, request)


def _labelling(method: str, texts: Iterable[str], tasks: set[str], request: Callable[..., Message]) -> Job[Any]:
    items = _listed(texts, "texts")

    def calls(info: pb.GetInfoResponse) -> Iterator[Call]:
        labels = sum(len(model.labels) for model in info.models if model.task in tasks)
        for part in _parts([(_cost(text) * len(tasks), labels) for text in items], info.limits):
            yield Call(request(texts=items[part]), {"texts": part.start})

    return Job(method, calls)


def profile(
    documents: Iterable[str], company_names: Iterable[str], quotes: int, tier: Tier, language: str
) -> Job[pb.ProfileDocumentsResponse]:
    """One call, since its overall profile weighs all the documents together."""
    request = pb.ProfileDocumentsRequest(
        documents=_listed(documents, "documents"),
        company_names=_listed(company_names, "company_names"),
        quotes=quotes,
        tier=tier_name(tier),
        language=language,
    )
    return Job("ProfileDocuments", lambda _: [Call(request, {})], lambda results, _, response: results.append(response))


def check(
    claims: Iterable[pb.Claim], corpus: str, filters: Filters | None, top_k: int, tier: Tier, language: str
) -> Job[pb.ClaimResult]:
    """A claim and all its evidence go in one call, since the verdict weighs them together."""
    check_top_k(top_k)
    items = list(claims)
    for index, claim in enumerate(items):
        if not isinstance(claim, pb.Claim):
            raise InvalidInputError(f"claims[{index}] is a {type(claim).__name__}; give Claim(text=, evidence=)")
        if not corpus:
            check_texts(claim.evidence, f"claims[{index}].evidence[{{}}]")
    if items:
        check_texts([claim.text for claim in items], "claims[{}].text")
    request = partial(pb.CheckClaimRequest, **_search_fields(corpus, filters, top_k, tier, language))
    retrieved = ["x" * _STORED_CHARACTERS] * max(top_k, CORPUS_MATCHES) if corpus else []

    def calls(info: pb.GetInfoResponse) -> Iterator[Call]:
        sizes = [
            (
                sum(_pair_cost(claim.text, text) for text in retrieved or claim.evidence),
                len(retrieved) * _STORED_SCORES + len(claim.evidence),
            )
            for claim in items
        ]
        for part in _parts(sizes, info.limits):
            yield Call(request(claims=items[part]), {"claims": part.start})

    return Job("CheckClaim", calls)


def relate(
    themes: Iterable[str],
    passages: Iterable[str],
    corpus: str,
    filters: Filters | None,
    top_k: int,
    tier: Tier,
    language: str,
) -> Job[pb.ThemeResult]:
    check_top_k(top_k)
    queries, texts = _listed(themes, "themes"), _listed(passages, "passages")
    if bool(texts) == bool(corpus):
        raise InvalidInputError(
            "give either passages or a corpus" if corpus else "passages is empty; give at least one"
        )
    request = partial(pb.ScoreRelevanceRequest, **_search_fields(corpus, filters, top_k, tier, language))

    def corpus_calls(info: pb.GetInfoResponse) -> Iterator[Call]:
        sizes = [(_cost(theme), (top_k or CORPUS_MATCHES) * _STORED_SCORES) for theme in queries]
        for part in _parts(sizes, info.limits):
            yield Call(request(themes=queries[part]), {"themes": part.start})

    if corpus:
        return Job("ScoreRelevance", corpus_calls)

    def calls(info: pb.GetInfoResponse) -> Iterator[Call]:
        limits = info.limits
        pairs = any(model.reads_pairs for model in info.models if model.task == "relevance")
        # Two towers read a call's themes again in every call, so their calls are as large as allowed.
        room = _room(limits, limits.max_tokens)
        for asked in _parts([(_cost(theme), 1) for theme in queries], limits, 1 if pairs else room // 3):
            group = queries[asked]
            scores = 0 if top_k and top_k * len(group) <= limits.max_scores else len(group)
            sizes = [(_pair_cost(group[0], text) if pairs else _cost(text), scores) for text in texts]
            for part in _parts(sizes, limits, _CALL_COST if pairs else room - sum(map(_cost, group))):
                yield Call(request(themes=group, passages=texts[part]), {"themes": asked.start, "passages": part.start})

    def join(results: list[pb.ThemeResult], call: Call, response: pb.ScoreRelevanceResponse) -> None:
        first = call.offsets["passages"]
        for index, found in enumerate(response.results, call.offsets["themes"]):
            if first == 0:
                results.append(found)
                continue
            for match in found.matches:
                match.passage_index += first
            results[index].matches.extend(found.matches)
        if first and first + len(call.request.passages) == len(texts):  # type: ignore[attr-defined]
            for result in results[call.offsets["themes"] :]:
                result.matches.sort(key=lambda match: (bool(match.unsupported_language), -match.probability))
                del result.matches[top_k or len(texts) :]

    return Job("ScoreRelevance", calls, join)


def _search_fields(corpus: str, filters: Filters | None, top_k: int, tier: Tier, language: str) -> dict[str, Any]:
    listed = [
        pb.Filter(column=column, values=[values] if isinstance(values, str) else values)
        for column, values in (filters or {}).items()
    ]
    return {"corpus": corpus, "filters": listed, "top_k": top_k, "tier": tier_name(tier), "language": language}


def _listed(texts: Iterable[str], name: str) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InvalidInputError(f"{name} is one string; give a list of them")
    if items := list(texts):
        check_texts(items, name + "[{}]")
    return items


def tier_name(tier: Tier) -> str:
    if (name := f"TIER_{str(tier).upper()}") not in pb.Tier.keys():  # noqa: SIM118  (not a dict)
        raise InvalidInputError("tier must be 'fast', 'balanced' or 'accurate'")
    return name


def _cost(text: str) -> int:
    """More tokens than a text takes, with a long one's overlap and sentences. Only the server has the tokenizer."""
    return (2 if len(text) < 200 else 3) * len(text) + 8


def _pair_cost(query: str, text: str) -> int:
    """Each window of one side is read with each window of the other; windows hold about 100 tokens or more."""
    return _cost(query) * (1 + len(text) // 400) + _cost(text) * (1 + len(query) // 400)


def _room(limits: pb.Limits, wanted: int) -> int:
    # A character costs at least 2 and takes at most 4 bytes.
    return min(wanted, limits.max_tokens, limits.max_request_bytes // 2 - 32)


def _parts(sizes: Sequence[tuple[int, int]], limits: pb.Limits, wanted: int = _CALL_COST) -> Iterator[slice]:
    """Runs of items, each a (cost, scores), that fit one call. One that fits none goes alone, to be judged."""
    room, start, cost, scores = _room(limits, wanted), 0, 0, 0
    for index, (item_cost, item_scores) in enumerate(sizes):
        full = cost + item_cost > room or scores + item_scores > limits.max_scores or index - start >= limits.max_texts
        if full and index > start:
            yield slice(start, index)
            start, cost, scores = index, 0, 0
        cost, scores = cost + item_cost, scores + item_scores
    if sizes:
        yield slice(start, len(sizes))
