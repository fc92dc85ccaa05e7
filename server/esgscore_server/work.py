"""Plans a request's model work: its texts cut into windows and laid out as rows, within its token budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product

from esgscore_server import metrics
from esgscore_server.language import LanguageGuard, stated_language
from esgscore_server.limits import Limits, TokenBudget
from esgscore_server.model import Model
from esgscore_server.windows import Row, Window


@dataclass
class Work:
    """Rows for one model. Item i owns the next `counts[i]` rows."""

    rows: list[Row] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    # Per row, the characters of its text.
    spans: list[tuple[int, int]] = field(default_factory=list)

    def add(self, rows: list[Row], windows: Sequence[Window]) -> None:
        self.rows += rows
        self.counts.append(len(rows))
        self.spans += [(window.start, window.end) for window in windows]


class Planner:
    """Serves one request, and reads each distinct text once however many models or queries meet it."""

    def __init__(self, limits: Limits, languages: LanguageGuard, language: str) -> None:
        self._limits, self._budget = limits, TokenBudget(limits)
        self._languages, self._stated = languages, stated_language(language)
        self._windows: dict[tuple[object, ...], list[Window]] = {}
        self._singles: dict[tuple[object, ...], Work] = {}
        self._unsupported: dict[tuple[str, ...], str] = {}

    def singles(self, model: Model, texts: Sequence[str], place: str, sentences: bool = True) -> Work:
        """`sentences` is off for themes, whose sentences say too little alone. One `place` is one list."""
        key = model.windower, model.manifest.window_tokens, place, sentences
        if (work := self._singles.get(key)) and self._budget.affords(tokens := sum(len(r.tokens) for r in work.rows)):
            self._budget.spend(tokens, place)
            return work
        with metrics.stage("tokenise", model.engine.name).time():
            self._refuse_early(texts, place)
            work = self._singles[key] = Work()
            for index, text in enumerate(texts):
                windows = self._cut(model, text, where := place.format(index), sentences)
                work.add(self._paid([model.windower.row(window) for window in windows], where), windows)
        return work

    def pairs(self, model: Model, query: str, texts: Sequence[str], place: str) -> Work:
        """Every window of the query with every window of each text."""
        with metrics.stage("tokenise", model.engine.name).time():
            self._refuse_early(texts, place)
            work = Work()
            query_windows = model.windower.windows(query, model.manifest.window_tokens)
            for index, text in enumerate(texts):
                rows, windows, where = [], [], place.format(index)
                for asked, window in product(query_windows, self._cut(model, text, where)):
                    rows += self._paid([model.windower.pair(asked, window, model.manifest.reads)], where)
                    windows.append(window)
                work.add(rows, windows)
        return work

    def unsupported(self, model: Model, texts: Sequence[str]) -> list[str]:
        known = model.manifest.languages
        for text in texts:
            if (text, *known) not in self._unsupported:
                self._unsupported[text, *known] = self._languages.unsupported(text, known, self._stated)
        return [self._unsupported[text, *known] for text in texts]

    def _refuse_early(self, texts: Sequence[str], place: str) -> None:
        """A word is at least one token, and counting words takes no time."""
        words = 0
        for index, text in enumerate(texts):
            words += len(text.split(maxsplit=self._limits.max_tokens))
            if not self._budget.affords(words):
                self._budget.foresee(words, place.format(index))

    def _cut(self, model: Model, text: str, place: str, sentences: bool = False) -> list[Window]:
        size = model.manifest.window_tokens
        if (key := (model.windower, size, text, sentences)) not in self._windows:
            self._windows[key] = model.windower.windows(
                text, size, partial(self._budget.foresee, place=place), sentences
            )
        return self._windows[key]

    def _paid(self, rows: list[Row], place: str) -> list[Row]:
        self._budget.spend(sum(len(row.tokens) for row in rows), place)
        return rows
