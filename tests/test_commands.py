import re
import subprocess
import sys

import pytest

from processes import ROOT


def test_help_lists_every_command_and_imports_nothing_heavy():
    program = (
        "import sys, esgscore.cli; esgscore.cli.main(['--help'], standalone_mode=False);"
        "assert not {'grpc', 'numpy', 'torch', 'pydantic'} & set(sys.modules)"
    )
    listed = subprocess.check_output([sys.executable, "-c", program], text=True).partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == [
        "check",
        "data",
        "distill",
        "evaluate",
        "evidence",
        "export",
        "index",
        "label",
        "models",
        "pretrain",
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


@pytest.mark.parametrize("page", ["README.md", "docs/client.md", "docs/analysis.md"])
def test_the_python_examples_in_the_docs_run(server, page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        subprocess.run(
            [sys.executable, "-c", example.replace("localhost:50051", server.target)], check=True, cwd=tmp_path
        )
