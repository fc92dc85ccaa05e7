"""The settings of an active learning loop: its strategy, its steps and when it stops."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import Field, PositiveInt

from esgscore_server.manifest import Record

# A declining step would shrink for ever, so P-BAAL leaves this many.
_LEFT_BY_DECLINE = 256


class Plan(Record):
    strategy: Literal["entropy", "committee", "diverse", "random"] = "entropy"
    # The first batch, and each later one unless `decline` is set.
    first: PositiveInt = 100
    step: PositiveInt = 100
    # r in q = U0 (1-r)^i r: each batch takes this share of what is left.
    decline: float | None = Field(default=None, gt=0, lt=1)
    # True, as in P-BAAL: every round trains the first weights on all labels. False: it goes on from the last round.
    reset: bool = True
    # How many candidates are ranked each round. None: the whole pool.
    sample: PositiveInt | None = 2000
    target: float | None = Field(default=None, gt=0, le=1)
    budget: PositiveInt | None = None

    def batch_size(self, labelled: int, left: int) -> int:
        size = self.first if not labelled else max(1, round(self.decline * left)) if self.decline else self.step
        return min(size, left, self.budget - labelled if self.budget else size)


class Standing(NamedTuple):
    labelled: int
    left: int
    dev_score: float | None


StoppingRule = Callable[[Plan, Standing], bool]

STOPPING_RULES: dict[str, StoppingRule] = {
    "the target dev score is reached": lambda plan, now: bool(plan.target and (now.dev_score or 0) >= plan.target),
    "the budget of labels is spent": lambda plan, now: bool(plan.budget and now.labelled >= plan.budget),
    "the pool is spent": lambda plan, now: now.left <= (_LEFT_BY_DECLINE if plan.decline and now.labelled else 0),
}


def reason_to_stop(plan: Plan, now: Standing) -> str | None:
    return next((reason for reason, applies in STOPPING_RULES.items() if applies(plan, now)), None)
