import csv
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from esgscore_export.run import load_run
from esgscore_server.bundle import SHIPPED, read_bundle
from esgscore_server.model import relative_error
from esgscore_training.evaluation.own_file import Columns
from esgscore_training.examples import Example
from esgscore_training.own.model import OWN, OwnModel
from esgscore_training.own.split import dev_groups
from esgscore_training.own.table import table_dataset
from processes import free_port

ROWS = [(f"{'az'[n % 2] * 3} {n}", ["Green Bonds", "water"][n % 2], f"report {n % 5}") for n in range(60)]


@pytest.fixture
def write(tmp_path):
    def save(rows, header=("text", "label", "report"), **style):
        with (tmp_path / "own.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, **style).writerows([header, *rows])
        return tmp_path / "own.csv"

    return save


@pytest.fixture
def train(tmp_path, backbone, run_command):
    def run(path, *more, task="topics", fails=False):
        own = "--task", task, "--data", path, "--backbone", backbone, "--adapter=lora", "--no-compare", "--epochs=2"
        return run_command("train", *own, *more, "-o", tmp_path / "run", fails=fails)

    return run


def test_groups_stay_apart_and_the_files_form_does_not_matter(write):
    columns, model = Columns(group="report"), OwnModel("topics")
    recipe, data = table_dataset(write(ROWS), columns, model)
    assert recipe.labels == ["green_bonds", "water"]
    assert (len(data.train[OWN]), len(data.dev[OWN])) == (48, 12)
    assert {e.group for e in data.train[OWN]}.isdisjoint(e.group for e in data.dev[OWN])
    untidy = [row for text, label, report in ROWS[::-1] for row in ((report.upper(), f" {label.upper()}", text), ())]
    assert table_dataset(write(untidy, ("Report", "LABEL", "Text"), delimiter=";"), columns, model) == (recipe, data)


def test_it_warns_of_what_would_mislead(write, caplog):
    shared = "one two three four five six seven eight nine ten eleven twelve"
    rows = [*ROWS, *((f"{shared} {n}", "water", f"report {n}") for n in range(5))]
    rows += [(f"odd {n}", label, f"report {n}") for n in range(5) for label in ("green bond", "water")]
    rows += [(f"rare {n}", "green bond", f"report {n}") for n in range(5)]
    with caplog.at_level(logging.WARNING):
        table_dataset(write(rows), Columns(group="report"), OwnModel("topics", multi_label=False))
        assert "--group-column" not in caplog.text
        table_dataset(write([*ROWS, ("blank", "", "")]), Columns(), OwnModel("topics"))
    for warning in (
        "Left out 4 training rows that repeat a dev row",
        "green_bond (4; a misspelling of green_bonds?)",
        "left out 10 rows that give the same text different labels",
        "1 rows have an empty label",
        "Name a --group-column",
    ):
        assert warning in caplog.text


@pytest.mark.parametrize(
    ("rows", "more", "message"),
    [
        (ROWS, ["--label=water"], "row 2 has the unknown label 'Green Bonds'"),
        ([*ROWS, ("x", "水", "r")], [], "row 62 has '水', which cannot name a label"),
        ([*ROWS, ("x", "-1", "r")], [], "row 62 has '-1', which cannot name a label"),
        ([*ROWS, ("x", "water", "")], ["--group-column=report"], "row 62 has no report"),
        (ROWS[::5], ["--group-column=report"], "every text is in one group"),
        (ROWS[1::2], ["--single-label"], "needs two or more"),
        (ROWS, ["--language=English"], "see --name, --language"),
        (ROWS, ["--metrics-file=nowhere/m.prom"], "cannot write to the folder"),
        (ROWS, ["topics"], "a recipe says how to train"),
    ],
)
def test_bad_input_is_explained(write, train, tmp_path, rows, more, message):
    assert message in train(write(rows), *more, fails=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("task", "query", "labels"), [("relevance", "theme", ["yes", "no"]), ("claims", "claim", ["supports", "refutes"])]
)
def test_pairs_train_too(write, train, tmp_path, task, query, labels):
    rows = [(text, labels[n % 2], f"aaa {report}") for n, (text, _, report) in enumerate(ROWS)]
    train(write(rows, ("text", "label", query)), task=task)
    assert load_run(tmp_path / "run")[1].scores["own, dev: average precision"] > 0.9


def test_time_and_scores_reach_a_file_and_a_pushgateway(write, train, tmp_path):
    received = {}

    class Gateway(BaseHTTPRequestHandler):
        def do_PUT(self):
            received[self.path] = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.send_response(200)
            self.end_headers()

    path, file = write(ROWS), tmp_path / "train.prom"
    with HTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.handle_request, daemon=True).start()
        train(path, "--metrics-file", file, "--pushgateway", f"127.0.0.1:{gateway.server_port}")
    assert received == {"/metrics/job/esgscore_training/model/own-topics/task/topics": file.read_text()}
    values = {s.name: s.value for family in text_string_to_metric_families(file.read_text()) for s in family.samples}
    assert values["esgscore_training_duration_seconds"] > 0
    assert values["esgscore_training_examples"] == 48
    assert [values["esgscore_training_dev_score"]] == list(load_run(tmp_path / "run")[1].scores.values())
    assert "the model is saved" in train(path, "--pushgateway", f"127.0.0.1:{free_port()}", fails=True)


def test_a_start_from_the_shipped_model_keeps_what_it_knew():
    model, bundle = OwnModel("topics", labels=["green bonds", "water", "energy"]), read_bundle(SHIPPED / "topics")
    learner, probes = model.learner(model.recipe(1)), bundle.probes()
    outputs = learner.outputs([Example(probe.texts[0], (), "dev", "") for probe in probes])
    columns = [bundle.manifest.labels.index(label) for label in ("water", "energy")]
    assert relative_error(outputs.numpy()[:, 1:], [[probe.outputs[at] for at in columns] for probe in probes]) < 0.02
    assert learner.new_labels == ["green_bonds"]


@settings(derandomize=True, max_examples=100)
@given(st.dictionaries(st.text(), st.integers(1, 500), min_size=2), st.integers(0, 9))
def test_both_sides_of_a_split_get_groups_whatever_their_order(sizes, seed):
    held_out = dev_groups(sizes, seed)
    assert set() < held_out < set(sizes)
    assert held_out == dev_groups(dict(reversed(sizes.items())), seed)
    assert sum(sizes[group] for group in held_out) <= sum(sizes.values()) / 2
