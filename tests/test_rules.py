"""The four rules that hold for every RPC."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest

from esgscore import Claim, Client, Stance, Verdict
from esgscore.v1 import scoring_pb2 as pb
from processes import free_port
from samples import FILLER, GERMAN, SENTENCES, by_label, mixtures, selected


def _ordered(scores):
    return [chance for _, chance in sorted(by_label(scores).items())]


def _sentences(client, texts):
    return [_ordered(result.topics) + _ordered(result.sentiments) for result in client.classify_sentences(texts)]


def _issues(client, texts):
    return [_ordered(result.issues) for result in client.identify_esg_issues(texts)]


def _relevance(client, texts):
    [result] = client.score_relevance(["storm damage to housing"], texts)
    return [[match.probability] for match in sorted(result.matches, key=lambda match: match.passage_index)]


def _stances(client, texts):
    [result] = client.check_claims([Claim(text="The coal plant will close.", evidence=texts)])
    return [[evidence.supports_probability, evidence.refutes_probability] for evidence in result.evidence]


@pytest.mark.parametrize("ask", [_sentences, _issues, _relevance, _stances])
def test_1_an_answer_does_not_depend_on_its_batch(client, ask):
    texts = SENTENCES + mixtures(40)
    alone = [ask(client, [text])[0] for text in texts]
    with ThreadPoolExecutor(16) as callers:
        among_callers = list(callers.map(lambda text: ask(client, [text])[0], texts))
    np.testing.assert_allclose(ask(client, texts), alone, atol=0.001)
    np.testing.assert_allclose(among_callers, alone, atol=0.001)


def test_2_the_end_of_a_long_text_counts_and_is_pointed_to(client):
    key = "Flooding killed 200 people and ruined the harvest, and the mine spilled toxic sludge into the river."
    dull = "🌍 " + FILLER * 60
    text = dull + key

    def covers_key(span):
        return key in text[span.start : span.end] and span.start > len(dull) - 1000

    plain, sentence = client.classify_sentences([dull, text])
    assert (selected(plain.sentiments), selected(sentence.sentiments)) == ({"neutral"}, {"risk"})
    assert covers_key(sentence.sentiments[0].span)
    [disaster] = [topic for topic in sentence.topics if topic.label == "disaster_risk"]
    assert disaster.probability > 3 * by_label(plain.topics)["disaster_risk"]
    assert covers_key(disaster.span)
    [esg] = client.identify_esg_issues([text])
    assert covers_key(next(issue.span for issue in esg.issues if issue.label == "toxic_emissions_waste"))
    [theme] = client.score_relevance(["flood damage"], [dull, text])
    assert theme.matches[0].passage_index == 1
    assert covers_key(theme.matches[0].span)
    [claim] = client.check_claims([Claim(text="People died in floods.", evidence=[text])])
    assert claim.verdict == Verdict.VERDICT_SUPPORTS
    assert covers_key(claim.evidence[0].span)


def test_2_the_end_of_a_long_theme_counts(client):
    short, long = client.score_relevance([FILLER * 10, FILLER * 10 + "Offshore wind farms. " * 12], SENTENCES[:1])
    assert long.matches[0].probability > short.matches[0].probability + 0.2


def test_2_a_short_text_is_its_own_span(client):
    [result] = client.classify_sentences([SENTENCES[4]])
    assert {(topic.span.start, topic.span.end) for topic in result.topics} == {(0, len(SENTENCES[4]))}


def test_3_another_language_is_marked_and_selects_nothing(client):
    [sentence], [esg] = client.classify_sentences([GERMAN]), client.identify_esg_issues([GERMAN])
    assert sentence.unsupported_language == esg.unsupported_language == "de"
    assert not selected([*sentence.topics, *sentence.sentiments, *esg.issues, *esg.pillars])

    english, german = client.score_relevance(["wind power", GERMAN], [GERMAN, SENTENCES[0]])
    assert [(m.passage_index, m.relevant, m.unsupported_language) for m in english.matches] == [
        (1, True, ""),
        (0, False, "de"),
    ]
    assert german.unsupported_language == "de"
    assert not any(match.relevant for match in german.matches)

    french = SENTENCES[4]
    claims = [Claim(text=french, evidence=[french]), Claim(text="Floods destroyed rice.", evidence=[french])]
    by_claim, by_evidence = client.check_claims(claims)
    assert by_claim.unsupported_language == by_evidence.evidence[0].unsupported_language == "fr"
    assert by_claim.verdict == by_evidence.verdict == Verdict.VERDICT_NOT_ENOUGH_INFO
    assert by_evidence.evidence[0].stance == Stance.STANCE_NOT_ENOUGH_INFO


def test_3_doubtful_and_known_languages_are_scored(client):
    texts = [
        "Net zero",
        "REDD+",
        "Biogas",
        "12,5 13,8 9,4",
        "海平面正在快速上升。",
        "台積電宣布擴大採購綠電",
        *SENTENCES,
    ]
    assert {result.unsupported_language for result in client.classify_sentences(texts)} == {""}


def test_3_a_stated_language_wins(client):
    [forced] = client.classify_sentences([GERMAN], language="EN-gb")
    [refused] = client.classify_sentences(SENTENCES[:1], language="de")
    assert (forced.unsupported_language, refused.unsupported_language) == ("", "de")
    assert "energy" in selected(forced.topics)
    assert not selected(refused.topics)


def test_4_texts_stay_out_of_logs_metrics_and_errors(server, stub):
    secret = "Zanzibarium"
    stub.ClassifySentence(pb.ClassifySentenceRequest(texts=[secret]))
    stub.CheckClaim(pb.CheckClaimRequest(claims=[pb.Claim(text=secret, evidence=[secret])]))
    refused = [
        (stub.ClassifySentence, pb.ClassifySentenceRequest(texts=[secret, " "])),
        (stub.ClassifySentence, pb.ClassifySentenceRequest(texts=["a"], language=secret)),
        (stub.ScoreRelevance, pb.ScoreRelevanceRequest(themes=[secret * 200], passages=[secret])),
        (stub.IdentifyESGIssues, pb.IdentifyESGIssuesRequest(texts=[f"{secret} " * 500_001])),
    ]
    for method, request in refused:
        with pytest.raises(grpc.RpcError) as caught:
            method(request)
        assert secret not in f"{caught.value} {caught.value.trailing_metadata()}"
    assert secret not in server.log() + server.metrics()


def test_4_the_server_connects_to_nothing(server, client):
    client.classify_sentences(SENTENCES)
    own_ports = {int(address.rpartition(":")[2]) for address in (server.target, server.metrics_address)}
    assert {link.laddr.port for link in psutil.Process(server.process.pid).net_connections()} == own_ports


def test_4_the_client_ignores_a_proxy(server, monkeypatch):
    monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_grpc_proxy", "")
    monkeypatch.delenv("no_proxy", raising=False)
    with Client(server.target, timeout=10) as direct:
        assert direct.info().models


@pytest.mark.parametrize("package", ["esgscore_server", "esgscore_export", "esgscore_training"])
def test_4_telemetry_is_off_before_any_model_library_loads(package):
    program = (
        f"import os, sys, {package}; assert not {{'onnxruntime', 'huggingface_hub'}} & set(sys.modules);"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], os.environ['HF_HUB_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], env={}, text=True) == "1 1\n"
