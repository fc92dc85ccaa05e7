"""The Dockerfile's steps without Docker: `pytest -m image`. It installs from PyPI, and needs bubblewrap."""

import os
import re
import shutil
import stat
import subprocess
import sys

import pytest

from processes import ROOT

pytestmark = pytest.mark.image

CALL = """
import atexit, subprocess, sys
from esgscore import Claim, Client, Credentials
server = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
atexit.register(server.kill)
assert server.stdout.readline(), "the server did not start"
with Client("localhost:50051", credentials=Credentials("k" * 16)) as client:
    for tier in ("fast", "accurate"):
        print(client.classify_sentences(["Floods ruined the harvest."], tier=tier)[0].sentiments[0].label)
    print(len(client.check_claims([Claim(text="It rained.", evidence=["It rained."])])))
server.terminate()
sys.exit(server.wait())
"""


def steps(target, folder):
    """The instructions of a stage and of those that it builds on, with the image's folders moved into `folder`."""
    text = re.sub(r"(?<=[ =])/(opt/esgscore|src)", rf"{folder}/\1", (ROOT / "Dockerfile").read_text())
    stages = {
        name: (base, body) for base, name, body in re.findall(r"FROM (\S+) AS (\S+)\n(.*?)(?:\n\n|\Z)", text, re.S)
    }

    def of(name):
        base, body = stages[name]
        return [*(of(base) if base in stages else ()), *(line.split(" ", 1) for line in body.splitlines())]

    return of(target)


def build(target, folder):
    for instruction, rest in steps(f"build-{target}", folder):
        if instruction == "RUN":
            subprocess.run(rest.replace("python -m", f"{sys.executable} -m"), shell=True, check=True)
        elif instruction == "COPY":
            source, destination = rest.split()
            for name in (
                re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M) if source == "." else [source]
            ):
                if (ROOT / name).is_dir():
                    shutil.copytree(ROOT / name, f"{destination}/{name}", dirs_exist_ok=True)
                else:
                    os.makedirs(destination, exist_ok=True)  # noqa: PTH103
                    shutil.copy(ROOT / name, destination)
    shutil.rmtree(folder / "src")


def start(target, folder, **variables):
    """As its user, with nothing writable and no network but loopback."""
    own = steps(target, folder)
    pairs = (pair.split("=") for instruction, rest in own if instruction == "ENV" for pair in rest.split())
    variables |= {name: value.replace("$PATH", os.defpath) for name, value in pairs}
    user = dict(own)["USER"].split(":")[0]
    assert user not in ("0", "root")
    jail = shutil.which("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--uid", user
    command = *jail, folder / "opt/esgscore/bin/python", "-c", CALL, "esgscore", "serve"
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)


def test_the_cpu_image_serves_read_only_and_offline_but_not_without_keys(tmp_path):
    build("cpu", tmp_path)
    assert all(path.stat().st_mode & stat.S_IROTH for path in (tmp_path / "opt/esgscore").rglob("*"))
    assert "give --api-keys" in start("cpu", tmp_path).stderr
    (tmp_path / "keys").write_text("k" * 16)
    done = start("cpu", tmp_path, ESGSCORE_API_KEYS=str(tmp_path / "keys"))
    assert (done.stdout.split(), done.returncode) == (["risk", "risk", "1"], 0), done.stderr


def test_the_gpu_image_builds_without_a_gpu_and_does_not_start_without_one(tmp_path):
    build("gpu", tmp_path)
    (tmp_path / "keys").write_text("k" * 16)
    assert "found no GPU" in start("gpu", tmp_path, ESGSCORE_API_KEYS=str(tmp_path / "keys")).stderr
