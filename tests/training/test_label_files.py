"""Taking labels back, on a project that version 1 of the format wrote."""

import csv
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from itertools import permutations

import openpyxl
import pytest

from esgscore_training.labelling.judgements import Judgement, outcome
from processes import COMMAND, ROOT, table, wait_until


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "tests/labelling-v1", tmp_path / "project")


@pytest.fixture
def label(project, run_command):
    return lambda command, *more, **options: run_command("label", command, project, *more, **options)


@pytest.fixture
def batch(label, tmp_path):
    """The rows that are still out."""
    label("next", "--pending", "-o", tmp_path / "batch.csv")
    return table(tmp_path / "batch.csv")


@pytest.fixture
def save(tmp_path):
    def write(name, rows, *labels):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(row | {"label": cell} for row, cell in zip(rows, labels, strict=False))
        return tmp_path / name

    return write


@pytest.fixture
def stored(label, tmp_path):
    def read(rows, which="settled"):
        label("export", "--which", which, "-o", tmp_path / "out.csv", "--force")
        found = table(tmp_path / "out.csv")
        return [" > ".join(own["label"] for own in found if own["id"] == row["id"]) for row in rows]

    return read


def test_a_project_of_version_1_opens(label, project):
    status = label("status")
    assert "Labels: 12 for training and 6 for dev. 1 disputed, 1 skipped, 4 handed out" in status
    assert [line.split()[0] for line in status.splitlines() if " to " in line and line[0] == " "] == ["5", "12"]
    assert (project / "curve.png").stat().st_size


def test_a_later_or_damaged_project_is_explained(label, project):
    with closing(sqlite3.connect(project / "project.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "upgrade esgscore" in label("status", fails=True)
    (project / "project.sqlite").write_text("not a database, and long enough to be read as one" * 9)
    assert "restore it from a copy" in label("status", fails=True)


def test_a_workbook_as_people_save_it(label, batch, stored, tmp_path):
    book = openpyxl.Workbook()
    rows = [["Batch for Ana"], [], ["Label", "Notes", "TEXT", "Id"]]
    for row, cell in reversed(list(zip(batch, ["Clean Cooking ", "WATER; clean-cooking", "None", None], strict=True))):
        rows += [[cell, "unsure", row["text"] + " (typo mended)", row["id"].upper()], []]
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "ana.xlsx")
    assert "1 left blank, 3 new" in label("import", tmp_path / "ana.xlsx")
    assert stored(batch) == ["clean_cooking", "clean_cooking, water", "none", ""]


def test_a_bad_row_is_named_and_nothing_is_taken(label, batch, save, stored):
    swapped = [batch[0] | {"text": batch[1]["text"]}]
    for rows, labels, message in [
        (batch, ["water", "watter"], "row 3 has the unknown label 'watter'"),
        (batch, ["water", "none, water"], "row 3 has both none and a label"),
        (batch[:1] * 2, ["water", "none"], "row 3 labels the text of row 2 differently"),
        (swapped, ["water"], "row 2 has another row's text"),
        ([batch[0] | {"id": "id-0123", "text": "x"}], ["water"], "row 2 has an id that this project never gave out"),
        (batch, [""], "holds no label"),
    ]:
        assert message in label("import", save("bad.csv", rows, *labels), fails=True)
    assert stored(batch, "history") == [""] * 4


def test_repeats_corrections_and_two_people_lose_nothing(label, batch, save, stored):
    ana = save("ana.csv", batch, "water", "water")
    assert "2 new" in label("import", ana, "--by=Ana")
    assert "2 unchanged" in label("import", ana, "--by=Ana")
    assert "1 corrected" in label("import", save("ana-2.csv", batch, "none"), "--by=Ana")
    label("import", ana, "--by=Ana")
    assert stored(batch[:2]) == ["none", "water"]

    ben = save("ben.csv", batch, "skip", "none", "water")
    assert "1 disputed, 1 new, 1 unchanged" in label("import", ben)
    assert stored(batch) == ["none", "", "water", ""]
    decision = save("decision.csv", batch, "", "clean cooking")
    assert "1 settled" in label("import", decision, "--final")
    label("import", ana, "--by=Ana")
    label("import", ben)
    assert stored(batch[:2], "history") == ["water > none > skip", "water > none > clean_cooking"]
    assert "1 disputed" in label("import", save("cy.csv", batch, "", "water"))
    assert "1 settled" in label("import", decision, "--final")


def test_rows_without_ids_are_matched_by_text_or_added_and_stay_text(label, batch, save, stored, tmp_path):
    rows = [{"text": batch[0]["text"].upper(), "label": ""}, {"text": "=SUM(A1) wells", "label": ""}]
    assert "2 new, 1 not from a batch" in label("import", save("old.csv", rows, "water", "water"))
    assert stored(batch[:1]) == ["water"]
    assert table(tmp_path / "out.csv")[-1]["text"] == "'=SUM(A1) wells"
    assert "new" not in label("import", tmp_path / "out.csv").rpartition(":")[2]


def test_label_studio_round_trip(label, batch, stored, tmp_path):
    label("next", "--pending", "-o", tmp_path / "tasks.json")
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    assert [task["data"]["text"] for task in tasks] == [row["text"] for row in batch]

    def annotation(user, day, *chosen, **more):
        result = [{"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": chosen}}]
        made = {"id": user, "completed_by": user, "updated_at": f"2025-03-0{day}T10:00:00.5Z", "was_cancelled": False}
        return made | {"result": result * bool(chosen)} | more

    def export(name, *annotations):
        done = [
            task | {"id": n, "annotations": own}
            for n, (task, own) in enumerate(zip(tasks, annotations, strict=False), 7)
        ]
        (tmp_path / name).write_text(json.dumps(done))
        return tmp_path / name

    both = [annotation(1, 1, "water"), annotation(2, 1, "none", completed_by={"id": 2, "email": "b@example.com"})]
    late = export(
        "late.json", [annotation(1, 2, "water", "clean_cooking")], both, [annotation(1, 1, was_cancelled=True)], []
    )
    assert "1 disputed, 1 left blank, 1 new, 1 skipped" in label("import", late)
    assert "1 unchanged" in label("import", export("early.json", [annotation(1, 1, "none")]))
    assert stored(batch) == ["clean_cooking, water", "", "", ""]
    assert "task 7 has the unknown label 'Wind'" in label(
        "import", export("bad.json", [annotation(1, 3, "Wind")]), fails=True
    )
    (tmp_path / "min.json").write_text(json.dumps([tasks[0]["data"] | {"label": "water"}]))
    assert "not as JSON-MIN" in label("import", tmp_path / "min.json", fails=True)


def test_a_kill_at_the_prompt_loses_no_answer(project, batch, stored, tmp_path):
    with (tmp_path / "screen").open("w") as screen:
        asking = subprocess.Popen(
            [COMMAND, "label", "ask", project], stdin=subprocess.PIPE, stdout=screen, stderr=screen
        )
    with asking:
        asking.stdin.write(b"3\n/back\nwind\n1 2\nwater\n")
        asking.stdin.flush()
        wait_until(lambda: "3 of 4" in (tmp_path / "screen").read_text())
        asking.kill()
    assert "unknown label 'wind'" in (tmp_path / "screen").read_text()
    assert stored(batch) == ["clean_cooking, water", "water", "", ""]


def test_the_order_of_peoples_files_does_not_matter():
    said = [("ana", ("water",)), ("ben", None), ("cy", ())]
    for order in permutations(said):
        result = outcome(Judgement("item", labels, person, "", "") for person, labels in order)
        assert result == ({}, {"item": {"ana": ("water",), "cy": ()}}, set())
