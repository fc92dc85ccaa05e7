import json
import random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from esgscore_export.network import Architecture
from esgscore_training.active.loop import ActiveLearner
from esgscore_training.active.plan import Plan, Standing, reason_to_stop
from esgscore_training.active.strategies import STRATEGIES, disagreement, entropy
from esgscore_training.examples import Example, Source, label_matrix
from esgscore_training.learner import Learner
from esgscore_training.recipe import Recipe, Schedule
from esgscore_training.sources import SOURCES
from processes import table

WORDS = {"topics": ("energy", "water"), "sentiment": ("risk", "neutral"), "claims": ("supports", "refutes")}


def _examples(task, count, split="train"):
    for number in range(count):
        text, asked = f"{'az'[number % 2] * 3} {split[:2]}{number}", "az"[number // 2 % 2] * 3
        if task == "relevance":
            yield Example(text, ("relevant",) * text.startswith(asked), split, text, asked)
        else:
            yield Example(text, (WORDS[task][number % 2],), split, text, asked * (task == "claims"))


def _learner(backbone, task="topics", adapter="lora", tuned_layers=None, epochs=1):
    torch.manual_seed(0)
    head = "towers" if task == "relevance" else "mean"
    model = Architecture(backbone=str(backbone), adapter=adapter, head=head, tuned_layers=tuned_layers)
    schedule = Schedule(epochs=epochs, batch_size=8, learning_rate=0.005)
    fields = {"train": {"toy": 1}, "dev": ["toy"], "judged_pairs": True, "model": model, "schedule": schedule}
    return Learner(Recipe(id="toy", task=task, languages=["en"], **fields))


def _weights(learner):
    return torch.cat([weight.flatten() for weight in learner.network.tuned_weights().values()])


@pytest.mark.parametrize(
    ("task", "strategy"),
    [("topics", "committee"), ("sentiment", "diverse"), ("claims", "random"), ("relevance", "entropy")],
)
def test_the_loop_learns_and_stops_at_its_target(backbone, task, strategy):
    learner, dev, asked = _learner(backbone, task, epochs=4), list(_examples(task, 20, "dev")), []
    truth = label_matrix(dev, learner.description.labels)[0]

    def label(batch):
        asked.extend(batch)
        return batch

    def score(chances):
        return float(((chances > 0.5) == truth).all(1).mean())

    active = ActiveLearner(learner, Plan(strategy=strategy, reset=False, first=16, step=16, sample=40, target=0.95))
    *_, last = active.run(list(_examples(task, 160)), label, dev, score)
    assert last.dev_score >= 0.95
    assert last.labelled == len(asked) == len(set(asked)) < 160


@pytest.mark.parametrize("task", [*WORDS, "relevance"])
def test_every_strategy_picks_distinct_items_and_leaves_the_model_as_it_was(backbone, task):
    learner, pool = _learner(backbone, task), list(_examples(task, 30))
    active = ActiveLearner(learner, Plan())
    active.update(pool[:8], [])
    before, picks = _weights(learner), {name: list(pick(active, pool, 6, 0)) for name, pick in STRATEGIES.items()}
    assert all(len(set(places)) == 6 for places in picks.values())
    assert len(set(map(tuple, picks.values()))) == len(STRATEGIES)
    assert torch.equal(_weights(learner), before)
    doubt = entropy(learner.probabilities(pool), learner.description.multi_label)
    assert doubt[picks["entropy"]].min() >= np.delete(doubt, picks["entropy"]).max()


@pytest.mark.parametrize("reset", [True, False])
def test_only_a_reset_forgets_earlier_rounds(backbone, reset):
    pool = list(_examples("topics", 16))
    stepwise, at_once = (ActiveLearner(_learner(backbone), Plan(reset=reset)) for _ in range(2))
    stepwise.update(pool[:8], [])
    for active in (stepwise, at_once):
        active.update(pool, [])
    assert torch.equal(_weights(stepwise.learner), _weights(at_once.learner)) == reset


def test_doubt_and_disagreement_differ():
    unsure_alike, sure_and_opposed = [[0.5], [0.5]], [[0.01], [0.99]]
    members = np.array([unsure_alike, sure_and_opposed]).transpose(1, 0, 2)
    assert entropy(members.mean(0), True) == pytest.approx([np.log(2)] * 2)
    assert disagreement(members, True) == pytest.approx([0, 0.637], abs=1e-3)
    assert entropy(np.array([[0.5, 0.5, 0.0]]), False) == pytest.approx([np.log(2)])
    assert entropy(np.array([[0.5, 0.5, 0.0]]), True) == pytest.approx([2 * np.log(2)])


@settings(derandomize=True, max_examples=50)
@given(st.integers(400, 50_000), st.floats(0.05, 0.6))
def test_a_declining_step_follows_the_papers_formula_and_leaves_256(pool, rate):
    plan, now, sizes = Plan(first=100, decline=rate), Standing(0, pool, None), []
    while not reason_to_stop(plan, now):
        sizes.append(size := plan.batch_size(now.labelled, now.left))
        now = Standing(now.labelled + size, now.left - size, None)
    assert now.left <= 256 < now.left + sizes[-1]
    assert sizes[1:] == pytest.approx([(pool - 100) * (1 - rate) ** i * rate for i in range(len(sizes) - 1)], abs=1)


@pytest.mark.parametrize(
    ("kind", "adapter"),
    [("BertModel", "mam"), ("BertModel", "full"), ("DebertaV2Model", "lora"), ("ElectraModel", "prefix")],
)
def test_cached_layers_run_once_and_change_no_answer(tiny, kind, adapter):
    learner, examples = _learner(tiny(kind), adapter=adapter, tuned_layers=1), list(_examples("topics", 12))
    lowest, passes, first = learner.network.layers()[0], [], _weights(learner)
    ActiveLearner(learner, Plan()).update(examples, [])
    assert not torch.equal(_weights(learner), first)
    lowest.register_forward_hook(lambda *_: passes.append(1))
    cached = learner.outputs(random.Random(0).sample(examples, 12))
    assert not passes
    learner.objective.frozen_layers.enabled = False
    assert torch.allclose(learner.outputs(random.Random(0).sample(examples, 12)), cached, atol=0.05)
    assert passes


def test_the_simulation_reports_and_resumes(tmp_path, backbone, run_command, monkeypatch):
    pairs = [
        e for split, count in (("train", 24), ("dev", 12), ("test", 12)) for e in _examples("relevance", count, split)
    ]
    monkeypatch.setitem(SOURCES, "sdg_pairs", Source("sdg_pairs", "relevance", lambda _: pairs, "", ""))
    command = "reproduce", "active", "--backbone", backbone, "--seeds=1", "-o", tmp_path
    report = run_command(*command, "--pool=20")
    assert "Correlation of the constant step" in report
    assert (tmp_path / "curves-1.png").stat().st_size
    rows = table(tmp_path / "curves.csv")
    assert [int(row["labels"]) for row in rows if row["arm"] == "mam, active"] == list(range(2, 21, 2))
    assert [int(row["labels"]) for row in rows if row["arm"] == "declining 20%"] == [2]  # under 256 are left

    saved = sorted(tmp_path.glob("*.json"))
    [kept, lost] = [json.loads(path.read_text()) for path in saved[:2]]
    saved[1].unlink()
    run_command(*command, "--pool=20")
    assert json.loads(saved[0].read_text()) == kept
    assert [p["test"] for p in json.loads(saved[1].read_text())["points"]] == [p["test"] for p in lost["points"]]
    assert "other settings" in run_command(*command, "--pool=22", fails=True)
