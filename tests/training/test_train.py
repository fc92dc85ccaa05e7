import random

import pytest
import safetensors.torch
import torch

from esgscore import Client
from esgscore_export.run import load_run
from esgscore_training import trainer
from esgscore_training.calibration import fit_calibration
from esgscore_training.dataset import load_dataset
from esgscore_training.examples import Example, Source
from esgscore_training.objectives import Classification, TwoTowers
from esgscore_training.recipe import read_recipe
from esgscore_training.sources import SOURCES

WORDS = {"risk": "zzz", "neutral": "mmm", "opportunity": "aaa"}


def _toy_examples(task):
    """One telling word among random numbers."""
    chance = random.Random(0)
    for index in range(150):
        label, split = chance.choice(list(WORDS)), "dev" if index < 30 else "train"
        text = f"{WORDS[label]} {WORDS[label]} {index}"
        if task == "relevance":
            theme = chance.choice(list(WORDS)) if split == "dev" else label
            yield Example(text, ("relevant",) if theme == label else (), split, text, theme, far_off=theme == "risk")
        else:
            yield Example(text, ({"risk": "energy"}.get(label, "water") if task == "topics" else label,), split, text)


@pytest.fixture
def recipe(tmp_path, backbone, monkeypatch):
    def write(task="sentiment", adapter="lora", head="mean", **schedule):
        monkeypatch.setitem(SOURCES, "toy", Source("toy", task, lambda _: _toy_examples(task), "tests", "none"))
        schedule = {"epochs": 3, "batch_size": 8, "learning_rate": 0.005} | schedule
        path = tmp_path / "recipe.toml"
        path.write_text(
            f'id = "toy"\ntask = "{task}"\nlanguages = ["en"]\ntrain = {{ toy = 1 }}\ndev = ["toy"]\n'
            f"[model]\nbackbone = '{backbone}'\nadapter = '{adapter}'\nhead = '{head}'\n[schedule]\n"
            + "".join(f"{name} = {value}\n" for name, value in schedule.items())
        )
        return path

    return write


def _weights(run):
    return torch.cat([w.flatten() for w in safetensors.torch.load_file(run / "adapter.safetensors").values()])


@pytest.mark.parametrize(
    ("task", "adapter", "head"),
    [
        ("sentiment", "bottleneck", "mean"),
        ("sentiment", "prefix", "mean"),
        ("topics", "mam", "mean"),
        ("relevance", "lora", "towers"),
    ],
)
def test_every_adapter_type_learns(tmp_path, recipe, run_command, task, adapter, head):
    run_command("train", recipe(task, adapter, head, learning_rate=0.002, epochs=10), "-o", tmp_path / "run")
    _, description = load_run(tmp_path / "run")
    assert description.scores["toy, dev: average precision"] > 0.95
    assert [(source.name, source.examples) for source in description.sources] == [("toy", 120)]


def test_from_recipe_to_served_model(tmp_path, recipe, run_command):
    run_command("train", recipe(), "-o", tmp_path / "run")
    run_command("export", tmp_path / "run", "-o", tmp_path / "models")
    with Client(models=tmp_path / "models", tasks=["sentiment"]) as client:
        results = client.classify_sentences(
            [f"{word} {word} 999" for word in WORDS.values()], facets=["sentiment"], language="en"
        )
    assert [(r.sentiment_model.id, r.sentiments[0].label) for r in results] == [("toy", label) for label in WORDS]
    assert "| `toy` | 120 | tests | none |" in (tmp_path / "models/sentiment/README.md").read_text()


@pytest.mark.parametrize(
    ("task", "head", "kind"), [("sentiment", "mean", Classification), ("relevance", "towers", TwoTowers)]
)
def test_a_stopped_run_resumes_to_the_same_weights_and_a_seed_changes_them(
    tmp_path, recipe, run_command, monkeypatch, task, head, kind
):
    train = "train", recipe(task, head=head, dropout="true", epochs=1), "-o"
    run_command(*train, tmp_path / "straight")
    run_command(*train, tmp_path / "reseeded", "--seed=1")

    steps, loss = [], kind.loss

    def interrupted(objective, examples):
        steps.append(len(examples))
        if len(steps) == 8:
            raise KeyboardInterrupt
        return loss(objective, examples)

    monkeypatch.setattr(kind, "loss", interrupted)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    run_command(*train, tmp_path / "stopped", fails=True)
    run_command(*train, tmp_path / "stopped")
    assert len(steps) == 15 + 1
    assert torch.equal(_weights(tmp_path / "stopped"), _weights(tmp_path / "straight"))
    assert not torch.equal(_weights(tmp_path / "reseeded"), _weights(tmp_path / "straight"))
    assert "another recipe" in run_command(*train, tmp_path / "reseeded", fails=True)


def test_training_stops_early(tmp_path, recipe, run_command):
    run_command("train", recipe(epochs=50, patience=2), "-o", tmp_path / "run")
    scores = torch.load(tmp_path / "run/checkpoint.pt")["progress"]["dev_scores"]
    assert len(scores) == scores.index(max(scores)) + 3 < 50


def test_buried_examples_keep_their_label_and_gain_only_neutral_text(tmp_path, recipe):
    plan = read_recipe(str(recipe())).model_copy(update={"buried": 0.5})
    examples = [example for batch in load_dataset(plan, tmp_path).epoch(plan, 0) for example in batch]
    assert 40 < sum(len(example.text.split()) > 3 for example in examples) < 80 < len(examples) == 120
    for example in examples:
        assert set(example.text.split()) & {"zzz", "aaa"} == {WORDS[example.labels[0]]} - {"mmm"}


def test_leaks_are_dropped(tmp_path, recipe, monkeypatch):
    plan, run = read_recipe(str(recipe())), "one two three four five six seven eight nine ten eleven twelve"
    texts = {"dev": ["Short one"], "test": [f"So {run}."], "train": ["short ONE!", f"{run} more", run[4:], "Clean"]}
    examples = [Example(text, ("risk",), split, text) for split in texts for text in texts[split]]
    monkeypatch.setitem(SOURCES, "toy", Source("toy", "sentiment", lambda _: examples, "", ""))
    assert [example.text for example in load_dataset(plan, tmp_path).train["toy"]] == [run[4:], "Clean"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs", "epoks", "schedule.epoks: Extra inputs"),
        ("'lora'", "'lorra'", "model.adapter: Input should be 'bottleneck'"),
        ("toy = 1", "ml_esg = 1", "'ml_esg' is no source of sentiment data"),
        ('"sentiment"', '"mood"', "task must be one of"),
        ("[model]", "[model", "line 6"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, recipe, run_command, old, new, message):
    path = recipe()
    path.write_text(path.read_text().replace(old, new))
    assert message in run_command("train", path, "-o", tmp_path / "run", fails=True)


def test_calibration_recovers_a_known_scale_and_bias():
    torch.manual_seed(0)
    outputs = torch.randn(20_000, 2)
    truth = torch.rand_like(outputs) < torch.sigmoid(3 * outputs - 1)
    found = fit_calibration(outputs, truth, torch.ones_like(truth), multi_label=True)
    assert (found.scale, found.bias) == pytest.approx((3, -1), abs=0.1)
