"""What one request may hold. Each field is also a flag of `esgscore serve` and a field of GetInfo."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from esgscore.checks import check_texts
from esgscore.errors import InvalidInputError

# The most that one score takes in a response. A text there counts as the scores that it could hold.
SCORE_BYTES = 80


@dataclass(frozen=True)
class Limits:
    max_texts: int = field(default=1024, metadata={"help": "Items in any one list of a request."})
    max_request_bytes: int = field(default=16 * 2**20, metadata={"help": "Size of a request."})
    max_tokens: int = field(default=500_000, metadata={"help": "Tokens of model work in a request."})
    max_query_characters: int = field(default=2000, metadata={"help": "Length of a theme or claim."})
    max_scores: int = field(default=50_000, metadata={"help": "Labels, matches or evidence in a response."})

    def check(self, name: str, amount: int, what: str, remedy: str = "split the request") -> None:
        """`what` says what was counted, with {} for the amount."""
        if amount > (limit := getattr(self, name)):
            raise InvalidInputError(
                f"{what.format(f'{amount:,}')}, over the limit of {limit:,} ({name}); "
                f"{remedy}, or raise the server's --{name.replace('_', '-')}"
            )

    def check_list(self, texts: Sequence[str], place: str) -> None:
        """`place` names an item, with {} for its index: "texts[{}]"."""
        self.check("max_texts", len(texts), f"{place.rpartition('[')[0]} has {{}} items")
        check_texts(texts, place)

    def check_queries(self, queries: Sequence[str], place: str) -> None:
        self.check_list(queries, place)
        for index, query in enumerate(queries):
            self.check("max_query_characters", len(query), f"{place.format(index)} has {{}} characters", "shorten it")

    def check_scores(self, count: int, remedy: str = "split the request") -> None:
        self.check("max_scores", count, "the response would hold {} scores", remedy)


NO_LIMITS = Limits(**{limit.name: sys.maxsize for limit in fields(Limits)})


class TokenBudget:
    """Counts a request's model work as it is tokenised, and stops it at the limit."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._spent = limits, 0

    def affords(self, tokens: int) -> bool:
        return self._spent + tokens <= self._limits.max_tokens

    def foresee(self, tokens: int, place: str) -> None:
        if not self.affords(tokens):
            what = f"{place} brings the request to at least {{}} tokens of model work"
            self._limits.check("max_tokens", self._spent + tokens, what, "send less text at a time")

    def spend(self, tokens: int, place: str) -> None:
        self.foresee(tokens, place)
        self._spent += tokens
