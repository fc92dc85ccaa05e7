import json
import os
import re
import shutil
import sqlite3
import subprocess

import openpyxl
import pyarrow.parquet
import pytest

from cases import TOPIC_CASES
from esgscore import Inputs, InvalidInputError, score_files
from esgscore.analysis import stream
from esgscore.analysis.journal import Journal
from esgscore.table_writer import write_table
from processes import COMMAND, EXAMPLE, esgscore, failure, free_port, table, wait_until
from samples import GERMAN, SENTENCES, shares

WIND, STORM = SENTENCES[:2]


def test_the_main_job_with_an_embedded_server(server, tmp_path):
    done = esgscore("score", EXAMPLE, "-o", tmp_path / "scores.csv")
    assert (done.returncode, done.stderr) == (0, "")
    rows = table(tmp_path / "scores.csv")
    assert len(rows) == 17
    [solar] = [row for row in rows if "900 MW" in row["text"]]
    assert solar["heading"].endswith("Mitigation > Energy and transport")
    assert "energy" in solar["topics"].split()
    assert (solar["sentiment"], solar["issues"].split()[0]) == ("opportunity", "opportunities_in_renewable_energy")
    assert re.fullmatch(r"(\S+@[0-9a-f]{12} ?){3}", solar["models"])

    words = [len(row["text"].split()) for row in rows]
    risk = sum(count * float(row["sentiment_risk"]) for count, row in zip(words, rows, strict=True)) / sum(words)
    assert int(re.search(r"  risk +(\d+)%", done.stdout)[1]) == pytest.approx(100 * risk, abs=0.51)


def test_text_stays_text_and_other_languages_are_left_out(server, tmp_path):
    (tmp_path / "notes.txt").write_text(
        f'=HYPERLINK("x") plants trees\n\n@risk \x1b[2Jrises\n\n{GERMAN}', encoding="utf-8"
    )
    done = esgscore("score", tmp_path / "notes.txt", "-o", tmp_path / "out.csv", "--target", server.target)
    formula, mention, german = table(tmp_path / "out.csv")
    assert (formula["text"], mention["text"]) == ('\'=HYPERLINK("x") plants trees', "'@risk [2Jrises")
    assert (german["unsupported_language"], german["topics"], german["sentiment"]) == ("de", "", "")
    assert "Counted 2 passages" in done.stdout
    assert "13 words in de" in done.stdout


def test_an_existing_file_is_replaced_only_on_request_and_on_success(server, tmp_path):
    output = tmp_path / "scores.csv"
    output.write_text("precious")
    assert "--force" in failure("score", EXAMPLE, "-o", output)
    assert "cannot reach" in failure("score", EXAMPLE, "-o", output, "--force", "--target", f"127.0.0.1:{free_port()}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
    assert esgscore("score", EXAMPLE, "-o", output, "--force", "--target", server.target).returncode == 0
    assert len(table(output)) == 17


@pytest.mark.parametrize(("name", "message"), [("scores.xls", "ends in .csv"), ("absent/scores.csv", "create it")])
def test_a_bad_output_is_refused_first(tmp_path, name, message):
    assert message in failure("score", EXAMPLE, "-o", tmp_path / name)


@pytest.fixture
def plans(tmp_path):
    folder = tmp_path / "plans"
    (folder / "old").mkdir(parents=True)
    for name, text in {"AAA-first": WIND, "AAA-second": STORM, "old/AAA-draft": WIND, "BBB-first": WIND}.items():
        (folder / f"{name}.txt").write_text(text)
    return folder


def test_identical_files_are_scored_once_and_count_once_in_each_group(client, server, plans, tmp_path):
    before = server.metric("esgscore_batch_rows_sum", model="esg-lora")
    inputs = Inputs([plans], name_pattern="{country}-{version}")
    summary = score_files(client, inputs, [tmp_path / "out.csv"], group_by=["Country"], summary=tmp_path / "shares.csv")
    assert server.metric("esgscore_batch_rows_sum", model="esg-lora") - before == 2
    first = str(plans / "AAA-first.txt")
    assert [(row["country"], row["version"], row["duplicate_of"]) for row in table(tmp_path / "out.csv")] == [
        ("AAA", "first", ""), ("AAA", "second", ""), ("BBB", "first", first), ("AAA", "draft", first),
    ]  # fmt: skip
    wind, storm = len(WIND.split()), len(STORM.split())
    assert summary.overall.words == wind + storm
    aaa, bbb = table(tmp_path / "shares.csv")
    assert [(row["country"], int(row["words"])) for row in (aaa, bbb)] == [("AAA", wind + storm), ("BBB", wind)]
    assert float(bbb["topic_energy_mitigation"]) > 3 * float(bbb["topic_energy_adaptation"])


def test_metadata_from_a_table_and_a_glob(client, plans, tmp_path):
    (plans / "about.csv").write_text("File;Region\naaa-first.TXT;East\nBBB-first;West\n")
    inputs = Inputs([str(plans / "*")], metadata=plans / "about.csv")
    summary = score_files(client, inputs, group_by=["region"])
    assert (list(summary.groups), summary.problems) == ([("",), ("East",), ("West",)], [])
    assert "AAA-second.txt" in summary.notices[0]
    with pytest.raises(InvalidInputError, match="no column year to group by; choose from Region"):
        score_files(client, inputs, group_by=["year"])


def test_an_unreadable_file_is_named_and_the_rest_are_finished(server, plans):
    (plans / "broken.pdf").write_bytes(b"%PDF-1.4 nothing more")
    (plans / "photo.jpg").touch()
    (plans / ".hidden.txt").write_text(STORM)
    for output in ("report.html", "one.csv", "two.csv"):  # earlier outputs are no inputs
        done = esgscore("score", plans, "-o", plans / output, "--target", server.target)
    assert (done.returncode, len(table(plans / "two.csv"))) == (3, 4)
    assert re.search(r"Passed over.*photo.jpg.*\nNot read: \S+broken.pdf: ", done.stderr)
    assert "broken.pdf" in failure("score", plans / "broken.pdf", "-o", plans / "none.csv", "--target", server.target)
    assert not list(plans.glob("*none*"))


def test_standard_input_and_paragraphs(server, tmp_path):
    esgscore(
        "score", "-", "--unit=paragraph", "-o", tmp_path / "o.csv", "--target", server.target, stdin=f"{WIND} {STORM}"
    )
    assert [(row["file"], row["text"]) for row in table(tmp_path / "o.csv")] == [("standard input", f"{WIND} {STORM}")]


def _xlsx_rows(path):
    header, *rows = openpyxl.load_workbook(path).active.iter_rows()
    assert {cell.data_type for row in rows for cell in row} <= {"s", "n", "b"}
    return [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in rows]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        (".xlsx", _xlsx_rows),
        (".jsonl", lambda path: list(map(json.loads, path.read_text().splitlines()))),
        (".parquet", lambda path: pyarrow.parquet.read_table(path).to_pylist()),
    ],
)
def test_tables_in_and_out_carry_their_columns_as_text(client, tmp_path, suffix, read):
    rows = [["007", f"{WIND} {STORM}", "=1+1"], ["8", "", "empty"], ["9", "=cmd() floods", "{=A1}"]]
    write_table(source := tmp_path / f"in{suffix}", {"ID": str, "Body": str, "topics": str}, rows)
    summary = score_files(client, Inputs([source], text_column="body"), [tmp_path / f"out{suffix}"])
    found = read(tmp_path / f"out{suffix}")
    assert [[row["ID"], row["text"], row["input_topics"]] for row in found] == [rows[0], rows[2]]
    assert found[0]["topic_energy"] > 0.5
    assert summary.notices == [f"{source}: left out, since these rows have no text: 3"]


def test_shards_divide_documents_and_rows(client, plans, tmp_path):
    write_table(plans / "rows.csv", {"text": str}, [[text] for text in list(TOPIC_CASES.values())[:5]])
    parts = []
    for shard in [(1, 1), (1, 3), (2, 3), (3, 3)]:
        score_files(client, Inputs([plans], shard=shard), [tmp_path / "out.csv"], replace=True)
        parts.append([(row["file"], row["text"], row["duplicate_of"]) for row in table(tmp_path / "out.csv")])
    assert all(parts)
    assert sorted(parts[0]) == sorted(parts[1] + parts[2] + parts[3])


def test_a_killed_job_resumes_with_no_row_lost_or_doubled(server, client, tmp_path, monkeypatch):
    texts = [f"Wind farm {number}." for number in range(5 * stream._STEP)]
    (tmp_path / "in.txt").write_text("\n\n".join(texts))
    command = ["score", tmp_path / "in.txt", "-o", tmp_path / "out.csv", "--target", server.target]
    with subprocess.Popen([COMMAND, *map(str, command)]) as job:
        wait_until(lambda: any(path.stat().st_size > 9000 for path in tmp_path.glob(".*.partial")), 300)
        job.kill()
    assert not (tmp_path / "out.csv").exists()
    journal = shutil.copy(tmp_path / ".out.csv.journal", tmp_path.parent / "journal")
    [(kept,)] = sqlite3.connect(journal).execute("SELECT count(*) FROM answers")
    assert (kept >= stream._STEP, b"Wind" in journal.read_bytes()) == (True, False)

    asked, classify = [], client.classify_sentences
    monkeypatch.setattr(
        client, "classify_sentences", lambda texts, **rest: asked.extend(texts) or classify(texts, **rest)
    )
    score_files(client, Inputs([tmp_path / "in.txt"]), [tmp_path / "out.csv"])
    assert sorted(asked) == sorted(texts[kept:])
    assert [row["text"] for row in table(tmp_path / "out.csv")] == texts
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out.csv"]


def test_two_jobs_cannot_write_one_output(client, plans, tmp_path):
    other = Journal(tmp_path / ".out.csv.journal")
    with pytest.raises(InvalidInputError, match="another job"):
        score_files(client, Inputs([plans]), [tmp_path / "out.csv"])
    other.close(finished=True)


def test_an_input_is_never_the_output(client, tmp_path):
    write_table(both := tmp_path / "both.csv", {"text": str}, [[WIND]])
    with pytest.raises(InvalidInputError, match="named as an input"):
        score_files(client, Inputs([both]), [both], replace=True)


def test_a_file_name_that_is_not_text(client, tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9-1.txt")).write_text(WIND)
    score_files(client, Inputs([tmp_path], name_pattern="{shop}-*"), [tmp_path / "out.xlsx"])
    [row] = _xlsx_rows(tmp_path / "out.xlsx")
    assert row["shop"].startswith("caf")


def test_a_file_and_the_rpc_give_one_summary(client, tmp_path):
    text = f"{WIND}\n\nWe will:\n- restore man-\ngroves\n- build dykes\n\nGWh 120 340 560\n\n{GERMAN} {STORM}"
    (tmp_path / "plan.txt").write_text(text)
    from_file = score_files(client, Inputs([tmp_path / "plan.txt"])).overall
    from_rpc = client.profile_documents([text]).overall
    assert shares(from_file) == pytest.approx(shares(from_rpc), abs=1e-4)
    for profile in (from_file, from_rpc):
        assert (profile.sentences, profile.numeric_words, dict(profile.unsupported_words)) == (5, 4, {"de": 13})
