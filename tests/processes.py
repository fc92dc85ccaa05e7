"""Runs esgscore's commands as a user would."""

import csv
import os
import re
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from esgscore.embedded import READY

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples/plan.html"
COMMAND = str(Path(sys.executable).with_name("esgscore"))


def esgscore(*arguments, stdin="", **environment):
    command = [COMMAND, *map(str, arguments)]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=variables, timeout=600)


def failure(*arguments, **environment):
    """The message of a command that has to fail cleanly."""
    done = esgscore(*arguments, **environment)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def offline(folder):
    """Variables under which nothing can be downloaded, and nothing has been."""
    hub = str(folder / "hub")
    return {"HF_HOME": hub, "HF_HUB_CACHE": hub, "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, folder, *arguments, command=(COMMAND,), **environment):
        self._log = folder / "server.log"
        with self._log.open("w") as log:
            command = [*command, "serve", "--port=0", "--metrics-port=0", *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
        wait_until(lambda: READY in self.log() or self.process.poll() is not None, 900)
        assert READY in self.log(), self.log()
        self.target = re.search(READY + r"(\S+)", self.log())[1]
        self.metrics_address = re.search(r"Metrics at http://(\S+)/metrics", self.log())[1]

    def log(self):
        return self._log.read_text()

    def metrics(self):
        with urllib.request.urlopen(f"http://{self.metrics_address}/metrics") as response:
            return response.read().decode()

    def metric(self, name, **labels):
        samples = (sample for family in text_string_to_metric_families(self.metrics()) for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()


@contextmanager
def calling(call, callers=1):
    """Repeats a call on threads while the block runs. Yields the results so far, and raises any failure after."""
    results, done = [], threading.Event()

    def repeat():
        while not done.is_set():
            results.append(call())

    with ThreadPoolExecutor(callers) as pool:
        running = [pool.submit(repeat) for _ in range(callers)]
        try:
            yield results
        finally:
            done.set()
    for caller in running:
        caller.result()


def health(target, service=""):
    with grpc.insecure_channel(target) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=10)
    return health_pb2.HealthCheckResponse.ServingStatus.Name(answer.status)
