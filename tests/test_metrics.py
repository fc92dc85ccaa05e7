"""Metrics, the dashboard and alerts, logs and traces."""

import json
import re
import shutil
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlencode

import grpc
import pytest
import yaml
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from esgscore import Client, InvalidInputError
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub
from esgscore_server.bundle import SHIPPED
from processes import ROOT, Server, calling, free_port, wait_until
from samples import SENTENCES, mixtures, selected

MONITORING = ROOT / "k8s/monitoring"
RULES = yaml.safe_load((MONITORING / "rules.yaml").read_text())["spec"]


def test_calls_are_timed_per_rpc_and_stages_per_model(server, client):
    def counts():
        calls = {"rpc": "IdentifyESGIssues", "tier": "accurate"}
        return [
            server.metric("esgscore_request_seconds_count", **calls, status="OK"),
            server.metric("esgscore_request_seconds_count", **calls, status="INVALID_ARGUMENT"),
            *(
                server.metric("esgscore_stage_seconds_count", stage=stage, model=model)
                for stage in ("tokenise", "queue", "inference")
            ),
        ]

    model = client.identify_esg_issues(SENTENCES[:1])[0].model.id
    before = counts()
    client.identify_esg_issues(SENTENCES[:1])
    with pytest.raises(InvalidInputError):
        client.identify_esg_issues(SENTENCES[:1], language="French")
    assert wait_until(lambda: counts() == [count + 1 for count in before], 5)
    assert server.metric("esgscore_model_info") == 9


def test_answers_escalations_and_labels_are_counted(server, client):
    def counts():
        return [
            server.metric(f"esgscore_{name}_total", task="esg") for name in ("answers", "escalated", "selected_labels")
        ]

    before, results = counts(), client.identify_esg_issues([*SENTENCES, *mixtures(20)], tier="balanced")
    expected = [29, sum(r.model.id == "esg-lora" for r in results), sum(len(selected(r.issues)) for r in results)]
    assert [after - start for after, start in zip(counts(), before, strict=True)] == expected


def test_no_request_adds_a_series(server, stub):
    def series(number):
        with pytest.raises(grpc.RpcError):
            request = pb.ScoreRelevanceRequest(
                themes=["a"], corpus=f"c{number}", tier=50 + number, language=str(number)
            )
            stub.ScoreRelevance(request, metadata=[("x-request-id", f"r{number}")])
        return {line.rpartition(" ")[0] for line in server.metrics().splitlines()}

    series(0)
    assert series(1) == series(2)


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
def test_prometheus_answers_every_query_of_the_dashboard(server, tmp_path):
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    waiting = {target["expr"].replace("$__rate_interval", "10s") for panel in panels for target in panel["targets"]}
    address, bundle = f"127.0.0.1:{free_port()}", shutil.copytree(SHIPPED / "sentiment", tmp_path / "models/sentiment")

    def answered(query):
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://{address}/api/v1/query?{urlencode({'query': query})}") as response,
        ):
            return any(series["value"][1] != "NaN" for series in json.load(response)["data"]["result"])

    with Server(tmp_path, "--task=topics", f"--models={bundle.parent}") as own, Client(own.target) as client:
        job = {"job_name": "esgscore", "scrape_interval": "1s", "static_configs": [{"targets": [own.metrics_address]}]}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = [
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        ]
        with (
            subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus,
            calling(lambda: client.classify_sentences(SENTENCES, facets=["topic"], tier="balanced")),
        ):
            try:
                wait_until(lambda: answered("rate(esgscore_answers_total[10s]) > 0"))
                wait_until(lambda: waiting.difference_update(list(filter(answered, waiting))) or not waiting, 20)
            finally:
                prometheus.kill()
                assert waiting == set()
        for name in re.findall(r"esgscore_\w+", json.dumps([rule["expr"] for rule in RULES["groups"][0]["rules"]])):
            assert f"\n{name}" in own.metrics()


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_the_alerts_pass_promtool(tmp_path):
    (tmp_path / "rule-file.yaml").write_text(yaml.safe_dump(RULES))
    tests = shutil.copy(MONITORING / "rules.test.yaml", tmp_path)
    done = subprocess.run(["promtool", "test", "rules", tests], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_its_runbook_and_every_metric_its_line(server):
    page = (ROOT / "docs/monitoring.md").read_text()
    for rule in RULES["groups"][0]["rules"]:
        assert f"### {rule['alert']}\n" in page
        assert rule["annotations"]["runbook"].endswith(f"#{rule['alert'].lower()}")
    assert [name for name in re.findall(r"# TYPE (esgscore_\w+)", server.metrics()) if f"`{name}`" not in page] == []


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans, self.server = [], grpc.server(ThreadPoolExecutor(1))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self.server)
        self.endpoint = f"http://127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def Export(self, request, _):  # noqa: N802
        self.spans += [span for sent in request.resource_spans for scope in sent.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


def test_logs_and_traces_follow_a_request_by_its_id_and_hold_no_text(tmp_path):
    collector, trace, parent = Collector(), "ab" * 16, "cd" * 8
    variables = {"ESGSCORE_LOG_FORMAT": "json", "ESGSCORE_LOG_CALLS": "all", "ESGSCORE_PRELOAD": "students"}
    with (
        Server(tmp_path, f"--traces-endpoint={collector.endpoint}", **variables) as server,
        grpc.insecure_channel(server.target) as channel,
    ):
        call = ScoringServiceStub(channel).ClassifySentence.with_call
        request = pb.ClassifySentenceRequest(texts=["Zanzibar merger"], tier="TIER_FAST")
        _, named = call(request, metadata=[("x-request-id", "job-7"), ("traceparent", f"00-{trace}-{parent}-01")])
        _, odd = call(request, metadata=[("x-request-id", '"} Zanzibar')])
    collector.server.stop(0)
    ids = [dict(each.trailing_metadata())["x-request-id"] for each in (named, odd)]
    lines = [json.loads(line) for line in server.log().splitlines() if not line.startswith("esgscore is serving")]
    calls = [(line["request_id"], line["rpc"], line["tier"], line["status"]) for line in lines if "rpc" in line]
    assert calls == [(each, "ClassifySentence", "fast", "OK") for each in ("job-7", ids[1])]
    first, second = collector.spans
    assert (first.trace_id.hex(), first.parent_span_id.hex(), ids[0]) == (trace, parent, "job-7")
    assert ids[1] in str(second)
    assert "Zanzibar" not in server.log() + str(collector.spans)
