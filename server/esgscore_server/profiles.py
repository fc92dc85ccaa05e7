"""Profiles documents given as plain text."""

import asyncio
from collections.abc import Sequence

import numpy as np

from esgscore.documents import located_sentences
from esgscore.errors import InvalidInputError
from esgscore.profile import QUOTE_BYTES, TASKS, Answer, Layout, Profiler, Sentence, company_pattern, measured
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.limits import SCORE_BYTES, TokenBudget
from esgscore_server.responses import reference
from esgscore_server.scorer import Scorer

DEFAULT_QUOTES, _MOST_QUOTES = 3, 20


async def profile_documents(
    scorer: Scorer, documents: Sequence[str], names: Sequence[str], quotes: int, language: str
) -> pb.ProfileDocumentsResponse:
    limits, models = scorer.limits, [scorer.bundle(task) for task in TASKS]
    layout = Layout({model.manifest.task: model.manifest.labels for model in models})
    if not 0 <= quotes <= _MOST_QUOTES:
        raise InvalidInputError(f"quotes is {quotes}; give 0 to {_MOST_QUOTES}")
    if names:
        limits.check_queries(names, "company_names[{}]")
    company = await asyncio.to_thread(company_pattern, names)

    def split() -> list[list[tuple[int, int, str, str, bool]]]:
        """Per document and sentence: its span, its text, the text to score, and whether it names the company."""
        limits.check_list(documents, "documents[{}]")
        budget = TokenBudget(limits)
        for index, text in enumerate(documents):
            # Fewer than its tokens, and quick to count.
            budget.spend(
                len(TASKS) * max(len(text.split(maxsplit=limits.max_tokens)), len(text) // 50), f"documents[{index}]"
            )
        located = [
            [
                (*span, found.text, found.scored_text, bool(company.search(found.text)))
                for span, found in located_sentences(text)
            ]
            for text in documents
        ]
        quoted = sum(min(quotes, len(sentences)) for sentences in located) + quotes
        mentions = sum(named for sentences in located for *_, named in sentences)
        scores = len(layout.labels) * (len(documents) + 1 + quoted * (1 + QUOTE_BYTES // SCORE_BYTES)) + mentions
        limits.check_scores(scores, "lower quotes or split the request")
        return located

    located = await asyncio.to_thread(split)
    texts = list(dict.fromkeys(scored for sentences in located for *_, scored, _ in sentences))
    answered = await scorer.label_any(TASKS, texts, language, "documents") if texts else []

    def sum_up() -> pb.ProfileDocumentsResponse:
        answers = {
            text: Answer(
                np.concatenate([scores.probabilities[row] for scores in answered]),
                np.concatenate([scores.selected[row] for scores in answered]),
                max(scores.unsupported[row] for scores in answered),
            )
            for row, text in enumerate(texts)
        }
        used = dict.fromkeys(model for scores in answered for model in (scores.model, *scores.answered_by))
        response = pb.ProfileDocumentsResponse(models=map(reference, used or models))
        overall, firsts = Profiler(layout, quotes), dict[str, int]()
        for index, (document, sentences) in enumerate(zip(documents, located, strict=True)):
            own = Profiler(layout, quotes)
            profilers = [own, overall] if firsts.setdefault(document, index) == index else [own]
            for start, end, text, scored, named in sentences:
                sentence = Sentence(text, answers[scored], *measured(text), (index, start, end), named)
                for profiler in profilers:
                    profiler.add(sentence)
            response.results.append(own.profile())
            response.results[-1].company_mentions.extend(
                pb.Span(start=a, end=b) for a, b, *_, named in sentences if named
            )
        response.overall.CopyFrom(overall.profile())
        return response

    return await asyncio.to_thread(sum_up)
