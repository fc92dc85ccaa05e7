import csv
import re
import subprocess
import sys

import pytest

from processes import EXAMPLE, ROOT, esgscore, failure, free_port
from samples import GERMAN


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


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
    assert "Scored 2 sentences" in done.stdout
    assert "1 in de" in done.stdout


def test_an_existing_file_is_replaced_only_on_request_and_on_success(server, tmp_path):
    output = tmp_path / "scores.csv"
    output.write_text("precious")
    assert "--force" in failure("score", EXAMPLE, "-o", output)
    assert "cannot reach" in failure("score", EXAMPLE, "-o", output, "--force", "--target", f"127.0.0.1:{free_port()}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
    assert esgscore("score", EXAMPLE, "-o", output, "--force", "--target", server.target).returncode == 0
    assert len(table(output)) == 17


@pytest.mark.parametrize(("name", "message"), [("scores.xlsx", "ends in .csv"), ("absent/scores.csv", "create it")])
def test_a_bad_output_is_refused_first(tmp_path, name, message):
    assert message in failure("score", EXAMPLE, "-o", tmp_path / name)


def test_help_lists_every_command_and_imports_nothing_heavy():
    program = (
        "import sys, esgscore.cli; esgscore.cli.main(['--help'], standalone_mode=False);"
        "assert not {'grpc', 'numpy', 'torch', 'pydantic'} & set(sys.modules)"
    )
    listed = subprocess.check_output([sys.executable, "-c", program], text=True).partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == [
        "data",
        "evaluate",
        "export",
        "models",
        "reproduce",
        "score",
        "serve",
        "train",
    ]


def test_training_without_its_extra_says_how_to_install_it():
    program = "import sys, esgscore.cli; sys.modules['pandas'] = None; esgscore.cli.main(['data', 'list'])"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install '.[train]'" in done.stderr


def test_imports_run_one_way():
    later = {"client": "server|export|training", "server": "export|training", "export": "training"}
    for package, forbidden in later.items():
        for path in (ROOT / package).rglob("*.py"):
            assert not re.search(rf"(from|import) esgscore_({forbidden})", path.read_text(encoding="utf-8")), path


@pytest.mark.parametrize("page", ["README.md", "docs/client.md"])
def test_the_python_examples_in_the_docs_run(server, page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        subprocess.run([sys.executable, "-c", example.replace("localhost:50051", server.target)], check=True)
