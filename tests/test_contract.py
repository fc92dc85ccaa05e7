import json
import shutil
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2

from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.tasks import ESG, PILLARS, SENTIMENT, TASKS, TOPICS
from processes import ROOT, health
from samples import SENTENCES, by_label, selected

SERVICE = "esgscore.v1.ScoringService"


def test_stubs_match_the_proto(tmp_path):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/protos", "esgscore/v1/scoring.proto"]
    subprocess.run([*protoc, f"--descriptor_set_out={tmp_path}/set"], check=True)
    [compiled] = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    for message in (each for outer in compiled.message_type for each in (outer, *outer.nested_type)):
        for field in message.field:
            field.ClearField("json_name")  # derived, and left out of generated code
    assert compiled == descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)


@pytest.mark.parametrize("service", ["", SERVICE])
def test_health(server, service):
    assert health(server.target, service) == "SERVING"


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl")
def test_grpcurl_calls_every_rpc_by_reflection(server):
    calls = {
        "ScoreRelevance": ({"themes": ["wind power"], "passages": SENTENCES[:2]}, "matches"),
        "ClassifySentence": ({"texts": SENTENCES[:1], "facets": ["FACET_TOPIC"], "tier": "TIER_FAST"}, "energy"),
        "IdentifyESGIssues": ({"texts": SENTENCES[:1]}, "carbon_emissions"),
        "CheckClaim": ({"claims": [{"text": "Homes were lost.", "evidence": SENTENCES[1:2]}]}, "VERDICT_"),
        "ProfileDocuments": ({"documents": SENTENCES[:1]}, "overall"),
        "GetInfo": ({}, "max_texts"),
    }
    assert set(calls) == set(pb.DESCRIPTOR.services_by_name["ScoringService"].methods_by_name)
    for method, (request, expected) in calls.items():
        command = ["grpcurl", "-plaintext", "-d", json.dumps(request), server.target, f"{SERVICE}/{method}"]
        assert expected in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_info(client):
    info = client.info()
    assert {model.task: set(model.labels) for model in info.models} == {n: set(t.labels) for n, t in TASKS.items()}
    assert (len(TOPICS.labels), len(ESG.labels)) == (16, 35)
    limits = info.limits
    assert (limits.max_texts, limits.max_request_bytes, limits.max_tokens) == (1024, 16 * 2**20, 500_000)
    assert (limits.max_query_characters, info.device) == (2000, "cpu")


def test_every_label_is_listed_best_first_with_its_model(client):
    models = {model.task: model.model for model in client.info().models}
    for sentence, esg in zip(client.classify_sentences(SENTENCES), client.identify_esg_issues(SENTENCES), strict=True):
        for task, scores in ((TOPICS, sentence.topics), (SENTIMENT, sentence.sentiments), (ESG, esg.issues)):
            assert sorted(score.label for score in scores) == sorted(task.labels)
            chances = [score.probability for score in scores]
            assert chances == sorted(chances, reverse=True)
            assert 0 <= chances[-1] <= chances[0] <= 1
        assert selected(sentence.sentiments) == {sentence.sentiments[0].label}
        assert sum(by_label(sentence.sentiments).values()) == pytest.approx(1, abs=1e-5)
        assert (sentence.topic_model, sentence.sentiment_model) == (models["topics"], models["sentiment"])
        assert esg.model == models["esg"]
        issues = by_label(esg.issues)
        assert by_label(esg.pillars) == {name: max(map(issues.get, members)) for name, members in PILLARS.items()}


def test_facets(client):
    [topic] = client.classify_sentences(SENTENCES[:1], facets=["topic"])
    [sentiment] = client.classify_sentences(SENTENCES[:1], facets=["sentiment"])
    assert (len(topic.topics), len(topic.sentiments), topic.HasField("sentiment_model")) == (16, 0, False)
    assert (len(sentiment.topics), len(sentiment.sentiments)) == (0, 3)


def test_top_k(client):
    [everything], [best] = (client.score_relevance(["storm damage"], SENTENCES, top_k=k) for k in (0, 2))
    assert sorted(match.passage_index for match in everything.matches) == list(range(len(SENTENCES)))
    assert list(best.matches) == everything.matches[:2]
    claim = pb.Claim(text="Cyclones destroyed homes on the island.", evidence=SENTENCES[:4])
    [whole], [decisive] = (client.check_claims([claim], top_k=k) for k in (0, 1))
    assert [evidence.evidence_index for evidence in whole.evidence] == [0, 1, 2, 3]
    assert (decisive.verdict, list(decisive.evidence)) == (whole.verdict, [whole.evidence[1]])


def test_the_largest_responses_fit_a_stock_client(client):
    """Worked out from the widest score that a bundle may have, since running it would take minutes."""
    limits, span = client.info().limits, pb.Span(start=2**24, end=2**24)
    score = pb.LabelScore(label="x" * 40, probability=0.5, selected=True, span=span)
    model = pb.ModelRef(id="x" * 64, version="x" * 12)
    result = pb.IssuesResult(
        issues=[score] * (limits.max_scores // limits.max_texts + 1), pillars=[score] * 3, model=model
    )
    assert pb.IdentifyESGIssuesResponse(results=[result] * limits.max_texts).ByteSize() < 4 * 2**20
