"""Failing inputs, threads and replicas."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dnslib
import dnslib.server
import grpc
import pytest

from esgscore import Client, EsgscoreError, Inputs, score_files
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub
from processes import Server, calling, failure, free_port, health, table, wait_until
from samples import FILLER, SENTENCES, mixtures

FAST = "--preload=students"
# The real server, but rows of 77 tokens fail in the engine, and rows of 88 end its thread.
SABOTAGED = """
import esgscore.cli, esgscore_server.engine as engine
run = engine.Engine.run
def sabotaged(self, rows, *threads):
    for length, fault in ((77, ValueError("the secret text")), (88, SystemExit())):
        if any(len(row.tokens) == length for row in rows):
            raise fault
    return run(self, rows, *threads)
engine.Engine.run = sabotaged
esgscore.cli.main()
"""
ONE_BATCH = """
from esgscore_server.bundle import find_bundles
from esgscore_server.model import Loader
model = Loader().load(*find_bundles(tasks=["topics"]))
model.engine.run([model.windower.first_row(["Floods"], 128)], threads=2)
"""


def test_a_failing_input_fails_alone_and_a_dead_thread_fails_the_health_check(server, tmp_path):
    with Server(tmp_path, "--task=esg", command=[sys.executable, "-c", SABOTAGED]) as own, Client(own.target) as client:
        with calling(lambda: client.identify_esg_issues(["water " * 70]), 6) as sound:
            for _ in range(10):
                with pytest.raises(EsgscoreError, match="failed with ValueError") as caught:
                    client.identify_esg_issues(["water " * 75])
        assert sound
        assert "secret" not in own.log() + str(caught.value)
        assert str(caught.value).split()[-1] in own.log()  # the request's id
        assert health(own.target) == "SERVING"

        with pytest.raises(EsgscoreError):
            client.identify_esg_issues(["water " * 86])
        wait_until(lambda: health(own.target) == "NOT_SERVING", 10)
        assert own.metric("esgscore_healthy") == 0


def test_sigterm_stops_admission_and_finishes_calls_under_way(server, tmp_path):
    with Server(tmp_path, "--task=esg") as own, grpc.insecure_channel(own.target) as channel:
        stub = ScoringServiceStub(channel)
        call = stub.IdentifyESGIssues.future(pb.IdentifyESGIssuesRequest(texts=[FILLER + t for t in mixtures(300)]))
        wait_until(lambda: own.metric("esgscore_tokens_total"))
        own.process.send_signal(signal.SIGTERM)
        wait_until(lambda: health(own.target) == "NOT_SERVING")
        with pytest.raises(grpc.RpcError, match="this server is stopping"):
            stub.GetInfo(pb.GetInfoRequest())
        assert len(call.result().results) == 300
        assert own.process.wait(30) == 0


def test_a_process_that_ends_while_a_second_session_loads_exits_cleanly(server):
    assert subprocess.run([sys.executable, "-c", ONE_BATCH]).returncode == 0


def test_a_second_server_on_a_port_does_not_start(server):
    assert "address already in use" in failure("serve", f"--port={server.target.split(':')[1]}", "--metrics-port=0")


class Cluster(ExitStack):
    """Replicas on one port of several loopback addresses, under one name in a DNS server of their own."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port, self.replicas = folder, free_port(), []
        self.dns = dnslib.server.DNSServer(self, "127.0.0.1", 0, logger=dnslib.server.DNSLogger(logf=lambda _: None))
        self.dns.start_thread()
        self.callback(self.dns.stop)
        self.target = f"dns://127.0.0.1:{self.dns.server.server_address[1]}/esgscore.test.:{self.port}"

    def add(self):
        (folder := self.folder / (host := f"127.0.0.{len(self.replicas) + 2}")).mkdir()
        options = FAST, f"--host={host}", f"--port={self.port}", "--connection-seconds=2"
        self.replicas.append(self.enter_context(Server(folder, *options)))
        return self.replicas[-1]

    def resolve(self, request, _):
        reply = request.reply()
        for replica in self.replicas if request.q.qtype == dnslib.QTYPE.A else ():
            reply.add_answer(dnslib.RR(request.q.qname, rdata=dnslib.A(replica.target.split(":")[0])))
        return reply


def _answered(replica):
    return replica.metric("esgscore_answers_total")


@pytest.mark.skipif(sys.platform != "linux", reason="needs several loopback addresses")
def test_a_client_spreads_its_calls_finds_new_replicas_and_outlives_old_ones(tmp_path):
    with Cluster(tmp_path) as cluster:
        first, second = cluster.add(), cluster.add()
        client = cluster.enter_context(Client(cluster.target, tier="fast"))
        with calling(lambda: client.classify_sentences(SENTENCES), 3):
            wait_until(lambda: _answered(first) and _answered(second))
            third, fourth = cluster.add(), cluster.add()
            wait_until(lambda: _answered(third) and _answered(fourth))
            fourth.process.terminate()
            assert fourth.process.wait(30) == 0

        texts = [f"{SENTENCES[number % 4]} Item {number}" for number in range(6000)]
        (tmp_path / "texts.csv").write_text("\n".join(["text", *(f'"{text}"' for text in texts)]))
        before = _answered(second)
        with ThreadPoolExecutor() as pool:
            job = pool.submit(score_files, client, Inputs([tmp_path / "texts.csv"]), [tmp_path / "scores.csv"])
            wait_until(lambda: _answered(second) > before)
            second.process.kill()
            assert not job.done()
            job.result()
        assert second.process.wait() == -signal.SIGKILL
        assert [row["text"] for row in table(tmp_path / "scores.csv")] == texts
