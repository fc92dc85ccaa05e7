import json
import random

import numpy as np
import pytest
import safetensors.torch
import torch
from test_export import TONE, make_run

from esgscore import Claim, Client
from esgscore_export.network import Architecture, Network
from esgscore_export.run import save_run
from esgscore_export.student import Shape, Signals, Student
from esgscore_server.bundle import SHIPPED, read_bundles
from esgscore_server.manifest import Description
from esgscore_server.windows import Row, Windower
from esgscore_training.batches import tensors
from esgscore_training.distillation import distiller, pretraining
from esgscore_training.distillation.augmentation import Selector
from esgscore_training.distillation.losses import InsideLoss
from esgscore_training.distillation.pool import load_pools
from esgscore_training.distillation.recipe import Augmentation, Head, Losses, read_student_recipe
from esgscore_training.examples import Example, Source
from esgscore_training.sources import SOURCES
from samples import SENTENCES, by_label

WORDS = {"NOUN": ["zzz", "mmm", "aaa"], "VERB": ["run", "sit"], "ADJ": ["big", "old"], "ADV": ["now", "yet"]}
LABELS = dict(zip(WORDS["NOUN"], TONE.labels, strict=True))
SMALL = "[shape]\nwidth = 64\ninner = 32\nhidden = 64\n{}\n[schedule]\nepochs = 3\nleast_steps = 60\nbatch_size = 16\n"
DARE = SMALL.format('encoder = "bilstm"\nlayers = 1\ntags = true') + (
    "[losses]\nalpha = 0.5\nprobabilities = 1\nattention = 1\nhidden = 1\nembedding = 1\n[augmentation]\n"
)


def sentences(count, seed=0):
    """Each has one word of every kind, of which the noun tells its label, and a number."""
    chance = random.Random(seed)
    for number in range(count):
        tagged = [(chance.choice(words), tag) for tag, words in WORDS.items()]
        yield [*chance.sample(tagged, 4), (str(number), "NUM")], LABELS[tagged[0][0]]


def text_of(tagged):
    return " ".join(word for word, _ in tagged)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A data folder with a toy treebank, a labelled table and a text; returns a writer of recipes."""
    import gzip

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ESGSCORE_DATA", str(tmp_path))
    treebank = "\n\n".join(
        "\n".join([f"# text = {text_of(t)}", *(f"{n}\t{word}\t_\t{tag}" for n, (word, tag) in enumerate(t, 1))])
        for t, _ in sentences(600)
    )
    (tmp_path / "ud_ewt").mkdir()
    (tmp_path / "ud_ewt/en_ewt-ud-train.conllu.gz").write_bytes(gzip.compress(treebank.encode()))
    (tmp_path / "ud_ewt/en_ewt-ud-dev.conllu").write_text(treebank)
    rows = [f"{text_of(tagged)},{label}" for tagged, label in sentences(200)]
    (tmp_path / "labelled.csv").write_text("\n".join(["text,label", *rows]))
    (tmp_path / "texts.csv").write_text("\n".join(["text", *(text_of(tagged) for tagged, _ in sentences(300, 1))]))

    def recipe(text):
        (tmp_path / "recipe.toml").write_text(text)
        return "--recipe=recipe.toml"

    return recipe


def test_the_papers_student_learns_and_is_served_with_its_tagger(files, tmp_path, backbone, run_command, caplog):
    run = make_run(tmp_path / "teacher", backbone, "prefix")
    output = run_command("distill", run, "--labelled=labelled.csv", files(DARE), "-o", "run")
    assert float(output.split("micro-F1")[1].split()[0]) > 0.9
    assert float(caplog.text.split("tagger: ")[1].split()[0]) > 0.9
    assert (tmp_path / "run/divergence.png").stat().st_size
    for source in (run, "run"):
        run_command("export", source, "-o", "models")
    cases = list(sentences(30, 2))
    with Client(models="models", tasks=["sentiment"], tier="fast") as client:
        together = client.classify_sentences(
            [text_of(t) * (1 + n % 3) for n, (t, _) in enumerate(cases)], facets=["sentiment"]
        )
        [alone] = client.classify_sentences([text_of(cases[0][0])], facets=["sentiment"])
    assert alone.sentiment_model.id == "sentiment-student"
    assert by_label(alone.sentiments) == pytest.approx(by_label(together[0].sentiments), abs=0.001)
    assert sum(r.sentiments[0].label == label for r, (_, label) in zip(together[::3], cases[::3], strict=True)) >= 9


def test_one_student_copies_two_teachers_from_unlabelled_text(files, tmp_path, backbone, run_command):
    towers = Description(
        id="towers", task="relevance", labels=["relevant"], multi_label=True, languages=["en"], window_tokens=48,
        reads="towers", thresholds={"relevant": 0.5},
    )  # fmt: skip
    (tmp_path / "towers").mkdir()
    save_run(
        tmp_path / "towers", Network(Architecture(backbone=str(backbone), adapter="lora", head="towers"), 1), towers
    )
    run_command("export", make_run(tmp_path / "tone", backbone), "-o", "models")
    run_command("export", "towers", "-o", "models")
    output = run_command(
        "distill", "models/sentiment", "towers", "--text=texts.csv", files(SMALL.format("")), "-o", "run"
    )
    assert all(float(line.split()[-1]) > 0.9 for line in output.splitlines() if ", dev:" in line)
    run_command("export", "run", "-o", "models")
    assert [bundle.manifest.task for bundle in read_bundles(tmp_path / "models/student")] == ["sentiment", "relevance"]
    texts = [text_of(tagged) for tagged, _ in sentences(20, 3)]
    with Client(models="models", tasks=["sentiment", "relevance"]) as client:
        fast, accurate = (client.classify_sentences(texts, facets=["sentiment"], tier=t) for t in ("fast", "accurate"))
        assert client.score_relevance(texts[:1], texts, tier="fast")[0].matches[0].passage_index == 0
    for one, other in zip(fast, accurate, strict=True):
        assert by_label(one.sentiments) == pytest.approx(by_label(other.sentiments), abs=0.1)


def test_a_student_of_pairs_hands_doubtful_evidence_to_its_teacher(files, tmp_path, backbone, run_command):
    changes = {"task": "claims", "labels": ["supports", "refutes", "not_enough_info"], "reads": "text_then_query"}
    (tmp_path / "teacher").mkdir()
    save_run(
        tmp_path / "teacher",
        Network(Architecture(backbone=str(backbone), adapter="lora"), 3),
        TONE.model_copy(update=changes),
    )
    rows = [f"{text_of(t)},claim {n % 20},supports" for n, (t, _) in enumerate(sentences(100))]
    (tmp_path / "pairs.csv").write_text("\n".join(["text,claim,label", *rows]))
    recipe = files("escalated_share = 0.5\n" + SMALL.format(""))
    assert "give --labelled too" in run_command(
        "distill", "teacher", "--text=texts.csv", recipe, "-o", "run", fails=True
    )
    run_command("distill", "teacher", "--text=texts.csv", "--labelled=pairs.csv", recipe, "-o", "run")
    for source in ("teacher", "run"):
        run_command("export", source, "-o", "models")
    claims = [Claim(text=f"claim {n}", evidence=[text_of(t) for t, _ in sentences(10, n)]) for n in range(4)]
    with Client(models="models", tasks=["claims"]) as client:
        tiers = [client.check_claims(claims, tier=tier) for tier in ("fast", "balanced", "accurate")]
    fast, balanced, accurate = ([piece for result in results for piece in result.evidence] for results in tiers)
    assert {piece.model.id for piece in balanced} == {"", "tiny"}
    expected = [(a if b.model.id else f).supports_probability for f, b, a in zip(fast, balanced, accurate, strict=True)]
    assert [piece.supports_probability for piece in balanced] == pytest.approx(expected, abs=0.001)


def test_a_stopped_run_resumes_to_the_same_student(files, tmp_path, backbone, run_command, monkeypatch):
    command = (
        "distill",
        make_run(tmp_path / "teacher", backbone),
        "--labelled=labelled.csv",
        files(DARE.replace("60", "1")),
    )
    run_command(*command, "-o", "whole")
    train_epoch = distiller.Distiller._train_epoch
    with monkeypatch.context() as patch:
        patch.setattr(
            distiller.Distiller, "_train_epoch", lambda own, n, of: train_epoch(own, n, of) if n < 2 else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            run_command(*command, "-o", "stopped")
    run_command(*command, "-o", "stopped")
    whole, stopped = (safetensors.torch.load_file(f"{run}/student.safetensors") for run in ("whole", "stopped"))
    assert all(torch.equal(whole[name], stopped[name]) for name in whole)
    assert "another recipe" in run_command(*command[:-1], files(SMALL.format("")), "-o", "stopped", fails=True)


@pytest.mark.parametrize(
    ("arguments", "recipe", "message"),
    [
        ([".", "--text=texts.csv"], "", "is no teacher"),
        (["teacher"], "", "no public texts for sentiment"),
        (["teacher", "teacher", "--text=texts.csv"], "", "two teachers have one task"),
        (["teacher", "--text=missing.txt"], "", "missing.txt"),
        (["teacher", "--text=texts.csv"], "[shape]\ntags = true", "only the bilstm"),
        (["teacher", "--text=texts.csv", "--data=nowhere"], DARE, "esgscore data fetch"),
    ],
)
def test_bad_input(files, tmp_path, backbone, run_command, arguments, recipe, message):
    make_run(tmp_path / "teacher", backbone)
    assert message in run_command("distill", *arguments, files(recipe), "-o", "run", fails=True)


@pytest.mark.parametrize("shape", [Shape(width=16, inner=8), Shape(encoder="bilstm", width=16, inner=8, tags=True)])
def test_padding_changes_no_output(shape):
    torch.manual_seed(0)
    student, chance = Student(shape, 50, [TONE], [3]).eval(), random.Random(0)
    rows = [Row(chance.choices(range(50), k=length), [0] * length) for length in (1, 2, 3, 9, 30)]
    with torch.no_grad():
        alone = torch.cat([student(**tensors([row])) for row in rows])
        torch.testing.assert_close(student(**tensors(rows)), alone, atol=1e-5, rtol=0)


def test_the_inner_losses_vanish_for_a_perfect_copy_whatever_its_padding_and_row_offsets():
    torch.manual_seed(0)
    words, states, scores = torch.randn(9, 4), torch.randn(2, 5, 4), torch.randn(2, 5, 5)
    loss, tokens = InsideLoss(Losses(attention=1, hidden=1, embedding=1), words, 4, 4, 4), torch.randint(9, (2, 5))
    loss.words.weight.data = loss.states.weight.data = torch.eye(4)
    insides = [(states[row, :n], scores[row, :n, :n].log_softmax(-1)) for row, n in enumerate((5, 3))]
    perfect = Signals(words[tokens] / words.std(), states, scores)
    assert loss(perfect, tokens, insides).max() < 1e-6
    for name in Signals._fields:
        assert loss(perfect._replace(**{name: 2 * getattr(perfect, name)}), tokens, insides).min() > 0.1


def test_the_selector_learns_to_keep_what_is_rewarded():
    torch.manual_seed(0)
    selector, good = Selector(Augmentation(selector_hidden=16), 1), (torch.arange(16) % 2).float()[:, None]
    for _ in range(300):
        kept = selector.choose(good, torch.zeros(16, 1), 1 - good[:, 0])
        selector.reward(float(kept @ (2 * good[:, 0] - 1)))
    last = np.array(selector.episodes[-30:]).mean(0)
    assert last[3] < 0.15 < 0.5 == last[2]


def test_pretraining_lowers_the_loss_and_leaves_a_backbone_that_trains(
    files, tmp_path, backbone, run_command, monkeypatch
):
    monkeypatch.setattr(pretraining, "_RATE", 1e-3)
    output = run_command("pretrain", "texts.csv", "--backbone", backbone, "--epochs=8", "-o", "adapted")
    before, after = (float(word) for word in output.split("went from ")[1].split(".\n")[0].split(" to "))
    assert after < before - 0.3
    old, new = (
        Network(Architecture(backbone=str(folder), adapter="full"), 3).backbone for folder in (backbone, "adapted")
    )
    assert not torch.equal(*(model.encoder.layer[0].output.dense.weight for model in (old, new)))
    assert "holds files but no checkpoint" in run_command("pretrain", "texts.csv", "-o", "ud_ewt", fails=True)


def test_no_pool_holds_what_any_head_holds_out(tmp_path):
    secret = "one two three four five six seven eight nine ten eleven twelve"
    sources = {
        "plain": Source(
            "plain", "text", lambda _: [Example(t, (), "train", t) for t in (f"So {secret}!", "Wind", "sun")], "", ""
        ),
        "tones": Source("tones", "sentiment", lambda _: [Example(secret, ("risk",), "dev", "a")], "", ""),
        "themes": Source("themes", "relevance", lambda _: [Example("x", (), "test", "b", query="wind")], "", ""),
    }
    heads = {"sentiment": Head(train={"plain": 9}, dev=["tones"], held_out=["themes"])}
    [pool] = load_pools(heads, [TONE], tmp_path, sources)
    assert [(example.text, example.judged) for example in pool.train] == [("sun", frozenset())]


def test_the_shipped_student_follows_its_recipe_and_its_teachers():
    recipe = read_student_recipe("student")
    for bundle in read_bundles(SHIPPED / "student"):
        head, [teacher] = recipe.heads[bundle.manifest.task], read_bundles(SHIPPED / bundle.manifest.task)
        assert [source.name for source in bundle.manifest.sources] == list(head.train)
        assert {SOURCES[name].use for name in (*head.train, *head.dev)} == {"ship"}
        assert bundle.manifest.thresholds == teacher.manifest.thresholds
        assert bundle.manifest.languages == (head.languages or teacher.manifest.languages)


def test_the_pruned_vocabulary_spells_its_languages():
    path = SHIPPED / "student/tokenizer.json"
    unknown, windower = json.loads(path.read_bytes())["model"]["unk_id"], Windower(path)
    for text in (*SENTENCES, "Œuvre ñandú, Qatar: 40 °C ± 2 ‰", "淨零轉型的鑰匙 碳达峰"):
        assert unknown not in windower.windows(text, 128)[0].tokens


def test_the_papers_study_runs_and_resumes(files, tmp_path, backbone, run_command, monkeypatch):
    from esgscore_training.studies import dare_paper

    def source(name, task, examples):
        monkeypatch.setitem(SOURCES, name, Source(name, task, lambda _: examples, "tests", "none"))

    cases = [(text_of(tagged), label) for tagged, label in sentences(80)]
    source(
        "climate_sentiment",
        "sentiment",
        [Example(t, (y,), "dev" if n % 4 else "test", t) for n, (t, y) in enumerate(cases)],
    )
    splits = ["train", "train", "dev", "test"]
    stances = [
        Example(t, ("supports" if y == "risk" else "refutes",), splits[n % 4], t, f"so {n}")
        for n, (t, y) in enumerate(cases)
    ]
    source("climate_fever", "claims", stances)
    for name in ("esg_reports", "bank_climate"):
        source(name, "text", [Example(f"{text} x", (), "train", text) for text, _ in cases])
    monkeypatch.setattr(dare_paper, "_SELECTOR_SIZES", (32,))
    monkeypatch.setattr(dare_paper, "_PARTS_OF_SPEECH", ("ADV",))
    (tmp_path / "teacher.toml").write_text(
        'id = "t"\ntask = "sentiment"\nlanguages = ["en"]\n'
        'train = { climate_sentiment = 1 }\ndev = ["climate_sentiment"]\n'
        f"[model]\nbackbone = '{backbone}'\nadapter = 'full'\n[schedule]\nepochs = 1\n"
    )
    files(DARE.replace("60", "1").replace("epochs = 3", "epochs = 1"))
    command = "reproduce", "dare", "--teacher=teacher.toml", "--student=recipe.toml", "--seeds=1", "-o", "study"
    figures = [line for line in run_command(*command).splitlines() if "macro-F1" in line]
    assert len(figures) == 2 + 6 + 4 + 1
    monkeypatch.setattr(distiller.Distiller, "train", None)
    assert [line for line in run_command(*command).splitlines() if "macro-F1" in line] == figures
