"""How far a project has come: its labels, its learning curve, and whether more labels still pay."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from esgscore_server.manifest import Figure
from esgscore_training.active.plan import Standing, reason_to_stop
from esgscore_training.examples import label_matrix
from esgscore_training.labelling.judgements import history, outcome
from esgscore_training.labelling.pool import pool_size
from esgscore_training.labelling.project import Item, Labels, Project
from esgscore_training.measures import Array, macro_f1, measure
from esgscore_training.own.gain import f1_gain
from esgscore_training.own.split import rare_labels
from esgscore_training.splits import LeakGuard

# A gain in macro-F1 below this is not worth a third more labels.
_WORTHWHILE = 0.02
# With fewer dev labels, a score is too much luck to stop on.
_LEAST_DEV = 30


def split_labels(
    items: Mapping[str, Item], settled: Mapping[str, Labels]
) -> tuple[dict[str, Labels], dict[str, Labels]]:
    """Those to learn from, without any whose text leaks a dev item's, and those of dev items."""
    guard = LeakGuard(item.text for item in items.values() if item.role == "dev")
    known = [item for item in items.values() if item.id in settled]
    return (
        {item.id: settled[item.id] for item in known if item.role != "dev" and not guard.leaks(item.text)},
        {item.id: settled[item.id] for item in known if item.role == "dev"},
    )


class Progress:
    """Rounds keep their answers and not their scores, so a late or corrected dev label moves the whole curve."""

    def __init__(self, project: Project) -> None:
        self._project, self._items, self._rounds = project, project.items(), project.rounds()
        self._outcome = outcome(history(project))
        self.learned, self._dev = split_labels(self._items, self._outcome.settled)
        self._groups, self._truth = [self._items[item].text for item in self._dev], self._matrix(self._dev)
        # The number of training labels, and the dev macro-F1.
        self.curve: list[tuple[int, Figure]] = [
            (len(done.learned), measure("macro-F1", macro_f1, self._groups, self._truth, self._matrix(done.answers)))
            for done in (self._rounds if self._truth.any() else ())
        ]
        left = pool_size(project) - sum(item.role == "pool" for item in self._items.values())
        left += sum(
            item.role == "dev" and not item.proposed and item.id not in self._dev for item in self._items.values()
        )
        score = self.curve[-1][1].value if self.curve and len(self._dev) >= _LEAST_DEV else None
        self.standing = Standing(len(self._outcome.settled), left, score)

    def lines(self) -> Iterator[str]:
        settled, disputed, skipped = self._outcome
        pending = self._outcome.pending(self._items.values())
        yield (
            f"Labels: {len(self.learned):,} for training and {len(self._dev):,} for dev. {len(disputed):,} disputed, "
            f"{len(skipped):,} skipped, {len(pending):,} handed out, {self.standing.left:,} left in the pool."
        )
        if leaks := len(settled) - len(self.learned) - len(self._dev):
            yield f"{leaks} more are kept out of training, since they repeat a dev text or twelve words of one."
        if self.curve:
            yield f"\n{'labels':>8}  dev macro-F1  95% interval"
            for labels, score in self.curve:
                bar = "#" * round(30 * score.value)
                yield f"{labels:8,}  {score.value:12.3f}  {score.low:.2f} to {score.high:.2f}  {bar}"
            yield ""
        if self.learned:
            sides = (
                [self._items[i].example(labels) for i, labels in side.items()] for side in (self.learned, self._dev)
            )
            yield from rare_labels(next(sides), next(sides), self._project.model)
            if not self._rounds or self._rounds[-1].learned != self.learned:
                yield "The model has not learned the latest labels; run `esgscore label train`."
        reason = reason_to_stop(self._project.settings.plan, self.standing)
        yield f"Stop: {reason}." if reason else self._verdict()

    def plot(self, path: Path) -> None:
        from matplotlib.figure import Figure as Canvas

        canvas = Canvas((6, 4), layout="constrained")
        axes, (labels, scores) = canvas.subplots(), zip(*self.curve, strict=True)
        axes.plot(labels, [score.value for score in scores], marker="o")
        axes.fill_between(labels, [score.low for score in scores], [score.high for score in scores], alpha=0.2)
        axes.set(title=self._project.model.id, xlabel="Training labels", ylabel="Dev macro-F1, with 95% interval")
        canvas.savefig(path, dpi=120)

    def _verdict(self) -> str:
        """From the gain since the model had at most three quarters of its labels."""
        earlier = [done for done in self._rounds[:-1] if len(done.learned) <= 0.75 * len(self._rounds[-1].learned)]
        if not earlier or not self.standing.dev_score:
            return f"Too early to tell if more labels pay: that takes two rounds, {_LEAST_DEV} dev labels and a score."
        before, after = earlier[-1], self._rounds[-1]
        gain = f1_gain(self._groups, self._truth, self._matrix(before.answers), self._matrix(after.answers))
        if gain.low > 0:
            verdict = "More labels still pay"
        elif gain.high < _WORTHWHILE:
            verdict = "More labels no longer pay"
        else:
            verdict = f"More labels {'probably still pay' if gain.value >= _WORTHWHILE else 'probably pay little'}"
        added = len(after.learned) - len(before.learned)
        return f"{verdict}: the last {added:,} gained {gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})."

    def _matrix(self, labels: Mapping[str, Labels]) -> Array:
        return label_matrix([self._items[i].example(labels[i]) for i in self._dev], self._project.model.labels)[0]
