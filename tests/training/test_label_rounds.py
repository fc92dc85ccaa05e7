"""Labelling projects from start to end."""

import csv
import re
import shlex
import subprocess
import sys

import filelock
import openpyxl
import pytest

from esgscore_training.labelling import rounds
from processes import ROOT, Server, table


def _write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def start(tmp_path, backbone, run_command):
    """Starts a project, and returns what runs its commands."""

    def label(command, *more, **options):
        return run_command("label", command, tmp_path / "project", *more, **options)

    def init(count, *more, fails=False, **columns):
        rows = [{"text": f"{'az'[n % 2] * 3} {n}", "report": n // 2 % 10} | columns for n in range(count)]
        output = label(
            "init", _write(tmp_path / "pool.csv", rows), "--backbone", backbone, "--adapter=lora", *more, fails=fails
        )
        return output if fails else label

    return init


def _label_next(label, path, answer, *more):
    output = label("next", "-o", path, "--force", *more)
    rows = [row | {"label": answer(row)} for row in table(path)]
    label("import", _write(path, rows))
    return rows, output


def _tone(row):
    return "risk" if "aaa" in row["text"] else "opportunity"


def test_the_curve_says_whether_labels_pay(start, tmp_path):
    label = start(300, "--task=sentiment", "--group-column=report", "--step=60", "--dev-size=30", "--epochs=8")
    _label_next(label, tmp_path / "1.csv", _tone)
    label("export", "-o", tmp_path / "labels.csv")
    rows = table(tmp_path / "labels.csv")
    dev, train = ({int(row["text"][4:]) // 2 % 10 for row in rows if row["role"] == role} for role in ("dev", "pool"))
    assert len(dev) == 2
    assert dev.isdisjoint(train)

    def decide(answer):
        label(
            "import",
            _write(tmp_path / "x.csv", [r | {"label": answer(r)} for r in rows if r["role"] == "pool"]),
            "--final",
        )

    # The first model learns one label alone, and so has much to gain.
    decide(lambda row: "risk")
    assert "Too early to tell" in _label_next(label, tmp_path / "2.csv", _tone)[1]
    decide(_tone)
    assert "has not learned the latest labels" in label("status")
    assert "More labels still pay: the last 60" in _label_next(label, tmp_path / "3.csv", _tone)[1]
    status = label("train", "--metrics-file", tmp_path / "label.prom")
    assert re.search(r"150 +1\.000", status)
    assert "More labels no longer pay" in status
    assert 'measure="macro-F1",model="own-sentiment",task="sentiment"} 1.0' in (tmp_path / "label.prom").read_text()


def test_every_item_is_handed_out_once_until_the_pool_is_spent(start, tmp_path):
    label = start(20, "--task=claims", "--step=8", "--budget=10", "--strategy=committee", claim="aaa is here")
    rows, _ = _label_next(label, tmp_path / "1.csv", lambda row: "supports")
    rows += _label_next(label, tmp_path / "2.csv", lambda row: "refutes")[0]
    assert len(rows) == 10
    assert "the budget of labels is spent" in label("next", "-o", tmp_path / "3.csv")
    rows += _label_next(label, tmp_path / "3.csv", lambda row: "skip", "--size=99")[0]
    assert len({row["text"] for row in rows}) == len(rows) == 20
    assert "the pool is spent" in label("next", "-o", tmp_path / "4.csv", "--size=5")


def test_a_million_pairs_are_ranked_by_sample(start, tmp_path):
    themes = _write(tmp_path / "themes.csv", [{"Theme": f"{'az'[n % 2] * 3} theme {n}"} for n in range(250)])
    label = start(5000, "--task=relevance", "--queries", themes, "--step=20", "--sample=30", "--dev-size=10", "--warm")
    assert "1,000,010 left in the pool" in label("status")
    for number in range(2):
        rows, _ = _label_next(label, tmp_path / f"{number}.csv", lambda row: row["text"][0] == row["theme"][0])
        assert len({(row["theme"], row["text"]) for row in rows}) == 20
    assert '<Header value="$theme"/>' in (tmp_path / "project/label_studio.xml").read_text()
    assert (tmp_path / "project/project.sqlite").stat().st_size < 2e6


def test_a_stopped_round_is_done_again(start, tmp_path, monkeypatch):
    label = start(40, "--task=sentiment", "--step=20", "--epochs=1")
    assert "no training label yet" in label("train", fails=True)
    _label_next(label, tmp_path / "1.csv", _tone)
    with filelock.FileLock(tmp_path / "project/.lock"):
        assert "another command is training" in label("train", fails=True)

    def interrupted(folder, *_):
        (folder / "adapter.safetensors").write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(rounds, "save_run", interrupted)
        label("train", fails=True)
    assert "has not learned the latest labels" in label("status")
    assert re.search(r"\n +12 +[01]\.\d{3}", label("train"))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--task=relevance"], "has no theme; fill it in, or give --query"),
        (["--task=relevance", "--label=mine"], "the labels of relevance are fixed"),
        (["--task=topics", "--query=water"], "topics has no themes"),
        (["--task=topics", "--label=skip"], "cannot name a label"),
        (["--task=topics", "--group-column=country"], "has no country"),
    ],
)
def test_a_bad_start_leaves_no_project(start, tmp_path, more, message):
    assert message in start(10, *more, fails=True)
    assert not list(tmp_path.glob("*project*")) + list(tmp_path.glob(".label-*"))


def test_the_tutorial(tmp_path, backbone, run_command, monkeypatch):
    """As written, but on a tiny backbone."""
    page, truth = (
        (ROOT / "docs/tutorial.md").read_text(),
        {r["text"]: r["label"] for r in table(ROOT / "examples/fund.csv")},
    )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    *commands, serve = (
        shlex.split(line)[1:] for line in re.findall(r"^esgscore .*", page.replace("\\\n", ""), re.MULTILINE)
    )
    output = ""
    for command in commands:
        small = ["--backbone", backbone, "--epochs=1", "--tuned-layers=1"]
        output += run_command(*command, *small * ("--task" in command))
        if command[:2] == ["label", "next"]:
            book = openpyxl.load_workbook(command[-1])
            for _, text, cell, *_ in book.active.iter_rows(min_row=2):
                cell.value = truth[text.value]
            book.save(command[-1])
    assert output.count(": 40 new") == 2
    shipped = re.search(r"as themes of shipped relevance: yours [\d.]+, shipped ([\d.]+)\.", output)
    assert float(shipped[1]) > 0.25

    [program] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with Server(tmp_path, *serve[1:], "--task=topics") as server:
        printed = subprocess.check_output(
            [sys.executable, "-c", program.replace("localhost:50051", server.target)], text=True
        )
    assert printed.startswith("own-topics")
    assert set(re.findall(r"'(\w+)'", printed)) == {"clean_cooking", "water_security", "nature_restoration"}
