"""P-BAAL's loop: query the pool, take the labels, update the adapter."""

import math
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from torch import Tensor
from tqdm import tqdm

from esgscore_server.decisions import Floats, probabilities
from esgscore_training.active.plan import Plan, Standing, reason_to_stop
from esgscore_training.active.strategies import STRATEGIES
from esgscore_training.dataset import batches_of
from esgscore_training.examples import Example, label_matrix
from esgscore_training.learner import Learner

_COMMITTEE = 3
# At the full learning rate, a round of hard examples undoes what earlier rounds taught.
_WARM_PACE = 0.4
# Fewer dev examples than this would calibrate worse than none.
_LEAST_DEV = 10


class ActiveLearner:
    def __init__(self, learner: Learner, plan: Plan, first_weights: dict[str, Tensor] | None = None) -> None:
        """A reset returns to `first_weights`, by default the learner's at this moment."""
        self.learner, self.plan = learner, plan
        self._first_weights = first_weights or learner.network.tuned_weights()
        # What the weights have learned from.
        self.labelled: list[Example] = []

    def query(self, pool: Sequence[Example], count: int, trained: bool = False) -> list[int]:
        """The places in `pool` to label next. `trained`: the first weights already know the task."""
        chance = self._chance(f"query {len(pool)}")
        places = chance.sample(range(len(pool)), min(len(pool), max(self.plan.sample or len(pool), count)))
        strategy = self.plan.strategy if self.labelled or trained else "random"
        if strategy == "committee" and not self.labelled:
            strategy = "entropy"  # there is nothing to train its members on
        chosen = STRATEGIES[strategy](self, [pool[at] for at in places], min(count, len(pool)), chance.getrandbits(32))
        return [places[at] for at in chosen]

    def update(self, labelled: Sequence[Example], dev: Sequence[Example]) -> Floats:
        """Learns what is new or changed among all of `labelled`, and returns the probabilities for `dev`."""
        known = set(self.labelled)
        # A head that has only seen a label absent would take many rounds to unlearn that.
        unmet = set(self.learner.new_labels).difference(*(example.labels for example in known))
        anew = self.plan.reset or known.isdisjoint(labelled) or any(unmet.intersection(e.labels) for e in labelled)
        new = [example for example in labelled if anew or example not in known]
        old = [] if anew else [example for example in labelled if example in known]
        self.labelled = list(labelled)
        if anew:
            self._reset()
        self._fit(new, old, self.learner.recipe.schedule.epochs, self._chance("update"))
        if not dev:
            return np.zeros((0, len(self.learner.description.labels)), np.float32)
        outputs, truth = self.learner.outputs(dev), label_matrix(dev, self.learner.description.labels)[0]
        if len(dev) >= _LEAST_DEV and (truth != truth[0]).any():
            self.learner.calibrate(dev, outputs)
        return probabilities(outputs.numpy(), self.learner.description)

    def committee(self, candidates: Sequence[Example]) -> Floats:
        """Query by bagging: each member is the first weights after one pass over its own resample of the labels."""
        weights, chance, members = self.learner.network.tuned_weights(), self._chance("committee"), []
        for _ in range(_COMMITTEE):
            self._reset()
            self._fit(chance.choices(self.labelled, k=len(self.labelled)), [], 1, chance)
            members.append(self.learner.probabilities(candidates))
        self.learner.network.load_tuned_weights(weights)
        return np.stack(members)

    def run(
        self,
        pool: Sequence[Example],
        label: Callable[[list[Example]], list[Example]],
        dev: Sequence[Example],
        score: Callable[[Floats], float],
    ) -> Iterator[Standing]:
        """The whole loop, with `label` in a person's place. It yields after each round."""
        left, now = list(pool), Standing(0, len(pool), None)
        while not reason_to_stop(self.plan, now):
            chosen = self.query(left, self.plan.batch_size(now.labelled, now.left))
            dev_score = score(self.update([*self.labelled, *label([left[at] for at in chosen])], dev))
            for at in sorted(chosen, reverse=True):
                del left[at]
            yield (now := Standing(len(self.labelled), len(left), dev_score))

    def _reset(self) -> None:
        self.learner.network.load_tuned_weights(self._first_weights)
        self.learner.start_new_labels(self.labelled)

    def _fit(self, new: list[Example], old: list[Example], epochs: int, chance: random.Random) -> None:
        """Each epoch has the new examples and as many old ones, so a round's cost does not grow with the labels."""
        batches = []
        for _ in range(epochs if new else 0):
            drawn = new + chance.sample(old, min(len(old), len(new)))
            chance.shuffle(drawn)
            # Batches of even size, since a last one of a few examples would count as much as any.
            size = math.ceil(len(drawn) / math.ceil(len(drawn) / self.learner.recipe.schedule.batch_size))
            batches += batches_of(drawn, size, chance)
        optimiser = self.learner.new_optimiser()
        for step, batch in enumerate(tqdm(batches, "training", leave=False, disable=None)):
            self.learner.step(optimiser, batch, (step + 0.5) / len(batches), _WARM_PACE if old else 1)

    def _chance(self, purpose: str) -> random.Random:
        return random.Random(f"{self.learner.recipe.schedule.seed} {purpose} {len(self.labelled)}")
