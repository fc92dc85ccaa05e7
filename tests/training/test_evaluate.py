import csv
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import confusion_matrix, f1_score

from cases import BAD_NEWS, FELL, ROSE, TOPIC_CASES
from esgscore.documents import Passage
from esgscore_server.bundle import SHIPPED, read_bundle
from esgscore_training import measures
from esgscore_training.evaluation import details
from esgscore_training.evaluation.cases import Answers
from esgscore_training.sources.twins import aligned
from samples import quick


@pytest.fixture(autouse=True)
def own_cache():
    """The shipped models are prepared once, in the cache that the other tests use."""


def _table(path, *rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


def _figures(folder):
    with (folder / "figures.csv").open() as file:
        return {row["measure"]: float(row["value"]) for row in csv.DictReader(file)}


def test_a_users_file_gets_figures_per_label_and_a_plot(tmp_path, run_command):
    # The model takes all seven for risk, so the last label is its one error.
    labels = ["Risk"] * 6 + ["neutral"]
    file = _table(tmp_path / "own.csv", ["Our labels"], ["Sentence", "Tone"], *zip(BAD_NEWS, labels, strict=True))
    command = "evaluate", "sentiment", "--file", file, "--text-column=sentence", "--label-column=TONE", "-o"
    printed = run_command(*command, tmp_path / "out")
    assert _figures(tmp_path / "out")["macro-F1"] == pytest.approx((12 / 13 + 0) / 2, abs=1e-4)
    assert ["risk", "6", "0.857", "1.000", "0.923"] in [line.split()[:5] for line in printed.splitlines()]
    assert (tmp_path / "out/sentiment.png").read_bytes().startswith(b"\x89PNG")
    assert "sentiment,neutral,1,0.0,0.0,0.0" in (tmp_path / "out/labels.csv").read_text()
    assert "is not empty" in run_command(*command, tmp_path / "out", fails=True)


@pytest.mark.parametrize(
    ("task", "rows", "name"),
    [
        (
            "relevance",
            [["theme", "text", "label"]]
            + [["renewable electricity", TOPIC_CASES[t], label] for t, label in (("energy", "Yes"), ("health", "0"))],
            "accuracy",
        ),
        (
            "claims",
            [["claim", "text", "label"]]
            + [["The airline cut its emissions in 2024.", *pair] for pair in ((FELL, "SUPPORTS"), (ROSE, "refutes"))],
            "verdicts, macro-F1",
        ),
    ],
)
def test_a_users_pairs(tmp_path, run_command, task, rows, name):
    run_command("evaluate", task, "--file", _table(tmp_path / "own.csv", *rows), "-o", tmp_path / "out")
    assert _figures(tmp_path / "out")[name] == 1


def test_labels_are_read_as_people_write_them(tmp_path, run_command):
    cells = ["Land use; Mitigation", "land_use mitigation", "land-use,mitigation,", "None", ""]
    file = _table(tmp_path / "own.csv", ["text", "label"], *((TOPIC_CASES["land_use"], cell) for cell in cells))
    run_command("evaluate", "topics", "--file", file, "-o", tmp_path / "out")
    with (tmp_path / "out/labels.csv").open() as labels:
        cases = {row["label"]: row["cases"] for row in csv.DictReader(labels) if row["cases"] != "0"}
    assert cases == {"land_use": "3", "mitigation": "3"}


@pytest.mark.parametrize(
    ("task", "row", "message"),
    [
        ("topics", ["Rain", "weather"], "row 2 has the unknown label 'weather'; topics-lora knows adaptation"),
        ("sentiment", ["Rain", ""], "row 2 needs exactly one of risk"),
        ("sentiment", [" ", "risk"], "row 2 has no text"),
        ("claims", ["Rain", "supports"], "columns text, claim, label"),
        ("sectors", ["Rain", "water"], "name one task"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, run_command, task, row, message):
    file = _table(tmp_path / "own.csv", ["text", "label"], row)
    assert message in run_command("evaluate", task, "--file", file, fails=True)


def test_recording_puts_scores_on_the_card_and_keeps_the_version(tmp_path, run_command):
    (tmp_path / "climate_sentiment").mkdir()
    (tmp_path / "climate_sentiment/train.jsonl").touch()
    (tmp_path / "climate_sentiment/test.jsonl").write_text(
        "\n".join(f'{{"text": "{t}", "label": 0}}' for t in BAD_NEWS)
    )
    folder = shutil.copytree(SHIPPED / "sentiment", tmp_path / "models/sentiment")
    run_command("evaluate", "sentiment", "--data", tmp_path, "--models", tmp_path / "models", "--record")
    assert "| `disclosures` | macro-F1 | 1.000 | 1.000 to 1.000 |" in (folder / "README.md").read_text()
    assert read_bundle(folder).version == read_bundle(SHIPPED / "sentiment").version
    assert "test split" in run_command("evaluate", "--record", "--split=dev", "--models", folder, fails=True)


@quick
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_single_label_measures_agree_with_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    columns = np.eye(4, dtype=bool)
    for ours, average in (
        (measures.macro_f1, "macro"),
        (measures.weighted_f1, "weighted"),
        (measures.micro_f1, "micro"),
    ):
        assert ours(columns[truth], columns[predicted]) == pytest.approx(f1_score(truth, predicted, average=average))
    counts = details.confusion(Answers("", "abcd", [], columns[truth], None, columns[predicted]))
    assert counts.tolist() == confusion_matrix(truth, predicted, labels=range(5)).tolist()


@quick
@given(arrays(bool, (2, 9, 4)))
def test_a_row_of_confusion_adds_up_to_its_labels_cases(sides):
    counts = details.confusion(Answers("", "abcd", [], sides[0], None, sides[1]))
    assert counts.sum(1) == pytest.approx([*sides[0].sum(0), (~sides[0].any(1)).sum()])


def test_twins_are_paired_only_where_the_pages_agree():
    french = ["Objectif pour 2030", "Les forêts", "Page 2", "Un ajout", "Les côtes", "Coût : 1,5 M", "Fin"]
    english = ["Target for 2030", "The forests", "Page 2", "The coasts", "Cost: 1.5 M", "A long closing note"]
    pairs = aligned(*([Passage(text) for text in side] for side in (french, english)))
    assert [(one.text, other.text) for one, other in pairs] == [
        ("Objectif pour 2030", "Target for 2030"),
        ("Les forêts", "The forests"),
        ("Page 2", "Page 2"),
        ("Coût : 1,5 M", "Cost: 1.5 M"),
    ]


def test_calibration_error():
    correct, confidence = np.array([True, False, True, True]), np.array([0.55, 0.55, 0.8, 1.0])
    assert measures.calibration_error(correct, confidence) == pytest.approx((0.1 + 0.2) / 4)


def test_intervals_resample_whole_groups():
    values = [1.0] * 50 + [0.0] * 50
    by_row = measures.measure("", measures.mean, list(map(str, range(100))), values)
    by_group = measures.measure("", measures.mean, list(map(str, values)), values)
    assert 0.35 < by_row.low < by_row.value == 0.5 < by_row.high < 0.65
    assert (by_group.low, by_group.high) == (0, 1)
