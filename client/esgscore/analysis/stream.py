"""Scores passages for topics, sentiment and ESG issues as they are read, in order and in flat memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np

from esgscore.analysis.inputs import Item, Source
from esgscore.analysis.journal import Journal
from esgscore.client import Client
from esgscore.errors import ModelError
from esgscore.jobs import Tier
from esgscore.profile import TASKS, Answer, Layout, Sentence, measured
from esgscore.v1 import scoring_pb2 as pb

# Passages a step, and steps under way: enough to keep a server busy while the next file is read.
_STEP, _STEPS_AHEAD = 256, 4


class Scored(NamedTuple):
    source: Source
    item: Item
    sentence: Sentence


def model_names(models: Iterable[pb.ModelRef]) -> str:
    return " ".join(f"{model.id}@{model.version}" for model in models)


class Stream:
    def __init__(self, client: Client, tier: Tier | None, language: str) -> None:
        info, tier = client.info(), tier or client.tier
        served = {model.task: model for model in info.models}
        if missing := [task for task in TASKS if task not in served]:
            raise ModelError(f"the server has no {missing[0]} model; start it with {', '.join(TASKS)} among its tasks")
        self._client, self._tier, self._language = client, tier, language
        self.layout = Layout({task: sorted(served[task].labels) for task in TASKS})
        students = {model.task: model for model in info.students if tier != "accurate"}
        first = [students.get(task, served[task]) for task in TASKS]
        second = [served[task] for task in TASKS if task in students and tier == "balanced"]
        self.models = model_names(model.model for model in (*first, *second))
        self._expected = {model_names([model.model]) for model in (*first, *served.values())}

    def score(self, sources: Iterable[Source], journal: Journal) -> Iterator[Scored]:
        settings = f"{self.models} {self._tier} {self._language}"
        keyed = ((s, item, Journal.key(settings, item.passage.scored_text)) for s in sources for item in s.items)
        steps: deque[tuple[list[tuple[Source, Item, bytes]], dict[bytes, str], Future[list[Answer]]]] = deque()
        pool = ThreadPoolExecutor(_STEPS_AHEAD)
        try:
            while True:
                while len(steps) < _STEPS_AHEAD and (step := list(islice(keyed, _STEP))):
                    fresh = {
                        key: item.passage.scored_text
                        for _, item, key in step
                        if not any(key in asked for _, asked, _ in steps) and key not in journal
                    }
                    steps.append((step, fresh, pool.submit(self._answers, list(fresh.values()))))
                if not steps:
                    return
                step, fresh, answers = steps.popleft()
                journal.add(zip(fresh, answers.result(), strict=True))
                for source, item, key in step:
                    words, numeric = measured(text := item.passage.text)
                    yield Scored(source, item, Sentence(text, journal[key], words, numeric or item.passage.numeric))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _answers(self, texts: Sequence[str]) -> list[Answer]:
        classified = self._client.classify_sentences(texts, tier=self._tier, language=self._language)
        identified = self._client.identify_esg_issues(texts, tier=self._tier, language=self._language)
        chances = np.zeros((len(texts), len(self.layout.labels)), np.float32)
        selected, answers = np.zeros(chances.shape, bool), []
        columns = [{label: at for (own, label), at in self.layout.column.items() if own == task} for task in TASKS]
        for row, (sentence, esg) in enumerate(zip(classified, identified, strict=True)):
            models = model_names([sentence.topic_model, sentence.sentiment_model, esg.model])
            if not self._expected.issuperset(models.split()):
                raise ModelError("the server's models changed during the job; run it again")
            own = [0.0] * chances.shape[1]
            for column, scores in zip(columns, (sentence.topics, sentence.sentiments, esg.issues), strict=True):
                for score in scores:
                    own[at := column[score.label]] = score.probability
                    if score.selected:
                        selected[row, at] = True
            chances[row] = own
            language = sentence.unsupported_language or esg.unsupported_language
            answers.append(Answer(chances[row], selected[row], language, models))
        return answers
