"""The tables and plots of the P-BAAL simulation."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from esgscore.table_writer import write_table
from esgscore_training.measures import Array
from esgscore_training.studies.active_paper import (
    DECLINES,
    LAST_RESET,
    LEARNING_RATES,
    PAPER_LOOP,
    RESET,
    STEPS,
    Curve,
    Point,
)

_LOOPS = PAPER_LOOP, RESET, LAST_RESET


class _Seeds(NamedTuple):
    """One arm's curves. All but `labels` are by seed, then round."""

    labels: Array
    dev: Array
    test: Array
    seconds: Array

    def round_at(self, labels: int) -> int:
        """The last one with no more than so many."""
        return max(0, int(np.searchsorted(self.labels, labels, "right")) - 1)

    def test_at(self, labels: int) -> Array:
        return self.test[:, self.round_at(labels)]


def report_curves(curves: Sequence[Curve], adapter: str, pool: int, output: Path) -> None:
    columns = {"backbone": str, "arm": str, "seed": int, "labels": int, "dev": float, "test": float, "seconds": float}
    rows = [(c.backbone, c.arm, c.seed, p.labels, p.dev, p.test, p.seconds) for c in curves for p in c.points]
    write_table(output / "curves.csv", columns, rows, replace=True)
    points: dict[str, dict[str, list[list[Point]]]] = defaultdict(lambda: defaultdict(list))
    for curve in curves:
        points[curve.backbone][curve.arm].append(curve.points)
    for number, (backbone, by_arm) in enumerate(points.items(), 1):
        arms = {arm: _stacked(seeds) for arm, seeds in by_arm.items()}
        steps = {share: f"step {share:.0%}" if share != 0.1 else f"{adapter}, active" for share in STEPS}
        declines = {share: f"declining {share:.0%}" for share in DECLINES}
        click.echo(f"\n{backbone}")
        click.echo("\n".join([*_table(arms, pool), "", *_findings(arms, adapter, pool, steps, declines)]))
        panels = {
            "Adapters": [f"{kind}, active" for kind in LEARNING_RATES],
            f"Strategies, on {adapter}": [f"{adapter}, active", "random", "diverse", "committee", *_LOOPS],
            f"Steps, on {adapter}": [*steps.values(), *declines.values()],
        }
        _plot(arms, panels, adapter, backbone, output / f"curves-{number}.png")
    click.echo(f"Wrote curves.csv and a plot per backbone to {output}")


def _stacked(seeds: list[list[Point]]) -> _Seeds:
    labels, *rest = (np.array([[getattr(point, name) for point in own] for own in seeds]) for name in _Seeds._fields)
    return _Seeds(labels[0], *rest)


def _spread(values: Array, sign: str = "") -> str:
    return f"{values.mean():{sign}.1%} ({values.min():{sign}.1%} to {values.max():{sign}.1%})"


def _table(arms: Mapping[str, _Seeds], pool: int) -> Iterator[str]:
    yield f"{'accuracy':24}{'labels':>7}{'dev':>7}  {'test (range of seeds)':26}at the best round on dev"
    for name, arm in arms.items():
        at, best = arm.round_at(pool // 2), arm.dev.mean(0).argmax()
        yield (
            f"{name:24}{arm.labels[at] / pool:7.0%}{arm.dev[:, at].mean():7.1%}  {_spread(arm.test[:, at]):26}"
            f"{arm.test[:, best].mean():.1%} with {arm.labels[best] / pool:.0%}"
        )


def _findings(
    arms: Mapping[str, _Seeds], adapter: str, pool: int, steps: Mapping[float, str], declines: Mapping[float, str]
) -> Iterator[str]:
    half, entropy = pool // 2, f"{adapter}, active"
    adapters = {f"{kind}, active": kind for kind in LEARNING_RATES} | dict.fromkeys([*_LOOPS, "random"], adapter)
    for name, kind in adapters.items():
        full = arms[f"{kind}, all labels"].test[:, 0]
        reached = arms[name].labels[arms[name].test.mean(0) >= full.mean()]
        yield (
            f"{name} at half, against all labels: {_spread(arms[name].test_at(half) - full, '+')}; "
            + (f"first as good with {reached[0] / pool:.0%}" if len(reached) else "never as good")
        )
    for name in (entropy, "diverse", "committee"):
        # The first round is drawn at random by all.
        rounds = slice(1, arms[name].round_at(half) + 1)
        dev, test = (getattr(arms[name], s)[:, rounds] - getattr(arms["random"], s)[:, rounds] for s in ("dev", "test"))
        yield f"{name} against random, mean of rounds to half: dev {dev.mean():+.1%}, test {_spread(test.mean(1), '+')}"
    for kind, names in (("constant step", steps), ("declining rate", declines)):
        pairs = np.array([(share, score) for share, name in names.items() for score in arms[name].test_at(half)])
        pearson = f"{np.corrcoef(pairs.T)[0, 1]:+.2f}" if np.ptp(pairs[:, 1]) else "none"
        yield f"Correlation of the {kind} with test accuracy at half: {pearson}, over {len(pairs)} runs"
    for name in (entropy, LAST_RESET, RESET):
        ours, theirs = (arms[arm].seconds[:, arms[arm].round_at(half)] for arm in (name, PAPER_LOOP))
        ratios = theirs / ours
        yield (
            f"{name}, processor time to half: {ours.mean():.0f} s, against {theirs.mean():.0f} s for {PAPER_LOOP}: "
            f"{ratios.mean():.1f} times as fast ({ratios.min():.1f} to {ratios.max():.1f})"
        )


def _plot(arms: Mapping[str, _Seeds], panels: Mapping[str, list[str]], adapter: str, title: str, path: Path) -> None:
    from matplotlib.figure import Figure as Canvas

    canvas = Canvas((13, 4.2), layout="constrained")
    canvas.suptitle(f"{title}: means of the seeds, with their range shaded. Dashed: one training on all labels.")
    for axes, (panel, names) in zip(canvas.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        for name in names:
            arm = arms[name]
            legend = name if panel == "Adapters" else name.replace(f"{adapter}, active", "entropy, step 10%")
            [line] = axes.plot(arm.labels, arm.test.mean(0), marker=".", label=legend)
            axes.fill_between(arm.labels, arm.test.min(0), arm.test.max(0), color=line.get_color(), alpha=0.08)
            if name.endswith(", active"):
                full = arms[name.replace("active", "all labels")].test.mean()
                axes.axhline(full, color=line.get_color(), linestyle="--", linewidth=1)
        axes.set(title=panel, xlabel="Labels", ylabel="Test accuracy")
        axes.legend(loc="lower right", fontsize=8)
    canvas.savefig(path, dpi=100)
