"""Bad requests and bad starts end in a message that names the cause and the remedy."""

import json
import re
import shutil
import socket

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2

from esgscore import Client, ModelError
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.bundle import SHIPPED, checksum
from processes import EXAMPLE, Server, esgscore, failure, offline
from samples import SENTENCES

CLASSIFY, RELATE, CHECK = "ClassifySentence", "ScoreRelevance", "CheckClaim"


@pytest.mark.parametrize(
    ("method", "fields", "message"),
    [
        (CLASSIFY, {}, "texts is empty; give at least one"),
        (CLASSIFY, {"texts": ["a", ""]}, r"texts\[1\] is blank; leave it out"),
        (CLASSIFY, {"texts": [" \u00a0\n\u200b\x00"]}, r"texts\[0\] is blank"),
        (CLASSIFY, {"texts": ["a"] * 1025}, "texts has 1,025 items, over the limit of 1,024.*--max-texts"),
        (CLASSIFY, {"texts": ["a" * 2**20] * 17}, "bytes, over the limit of 16,777,216.*split the request"),
        (CLASSIFY, {"texts": ["a", "word " * 600_000]}, r"texts\[1\] .* over the limit of 500,000 \(max_tokens\)"),
        (CLASSIFY, {"texts": ["气候变化" * 1_000_000]}, r"texts\[0\] .*max_tokens"),
        (CLASSIFY, {"texts": ["word " * 220] * 1000}, "max_tokens"),  # only with both facets and windows
        (CLASSIFY, {"texts": ["a"], "facets": [pb.FACET_UNSPECIFIED]}, r"facets\[0\] must be FACET_TOPIC"),
        (CLASSIFY, {"texts": ["a"], "tier": 9}, "tier must be one of"),
        (CLASSIFY, {"texts": ["a"], "language": "English"}, "language must be a two-letter code"),
        ("IdentifyESGIssues", {"texts": ["\t"]}, r"texts\[0\] is blank"),
        (RELATE, {"themes": ["a"]}, "passages is empty"),
        (RELATE, {"themes": ["a", "b" * 2001], "passages": ["c"]}, r"themes\[1\] has 2,001 characters.*2,000"),
        (RELATE, {"themes": ["a"], "passages": ["b"], "top_k": -1}, "top_k is -1"),
        (RELATE, {"themes": ["a"] * 100, "passages": ["b"] * 1000}, "100,000 scores.*set top_k"),
        (CHECK, {}, "claims is empty"),
        (CHECK, {"claims": [{"text": "a"}]}, r"claims\[0\].evidence is empty"),
        (CHECK, {"claims": [{"text": "", "evidence": ["b"]}]}, r"claims\[0\].text is blank"),
        (CHECK, {"claims": [{"text": "a", "evidence": ["b", " "]}]}, r"claims\[0\].evidence\[1\] is blank"),
        (CHECK, {"claims": [{"text": "word " * 150, "evidence": ["b"] * 1000}] * 4}, r"claims\[3\].*max_tokens"),
    ],
)
def test_bad_requests(stub, method, fields, message):
    with pytest.raises(grpc.RpcError, match=message) as caught:
        getattr(stub, method)(getattr(pb, f"{method}Request")(**fields))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    status = status_pb2.Status.FromString(dict(caught.value.trailing_metadata())["grpc-status-details-bin"])
    info = error_details_pb2.ErrorInfo.FromString(status.details[0].value)
    assert (info.domain, info.reason) == ("esgscore", "INVALID_ARGUMENT")


def test_a_request_at_the_limit_is_answered(stub):
    request = pb.ScoreRelevanceRequest(themes=["é" * 2000], passages=["a"] * 1024)
    assert len(stub.ScoreRelevance(request).results[0].matches) == 1024


@pytest.mark.parametrize("flag", ["--port", "--metrics-port"])
def test_port_in_use(flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        port = holder.getsockname()[1]
        message = failure("serve", "--port=0", "--metrics-port=0", f"{flag}={port}")
    assert f"127.0.0.1:{port}: address already in use" in message
    assert f"choose another {flag}" in message


def _edit_json(path, edit):
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))


def _edit_manifest(bundle, **fields):
    _edit_json(bundle / "manifest.json", lambda manifest: manifest.update(fields))


def _swap_in_another_graph(bundle):
    """The checksums agree, so only the probes can tell."""
    shutil.copy(SHIPPED / "esg/model.onnx", bundle)
    _edit_manifest(bundle, files={name: checksum(bundle / name) for name in ("model.onnx", "probes.json")})


def _reverse_probes(bundle):
    _edit_json(bundle / "probes.json", lambda probes: [probe["outputs"].reverse() for probe in probes])
    _edit_manifest(bundle, files={name: checksum(bundle / name) for name in ("model.onnx", "probes.json")})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda bundle: (bundle / "model.onnx").write_bytes(b"cut short"), "model.onnx does not match its checksum"),
        (lambda bundle: (bundle / "probes.json").unlink(), "probes.json is missing"),
        (lambda bundle: (bundle / "manifest.json").unlink(), "manifest.json is missing"),
        (lambda bundle: (bundle / "manifest.json").write_text("{"), "is not JSON"),
        (lambda bundle: _edit_manifest(bundle, thresholds={}), "one threshold per label"),
        (lambda bundle: _edit_manifest(bundle, format_version=2), "format version 2"),
        (_swap_in_another_graph, "probes"),
        (_reverse_probes, "probes"),
    ],
)
def test_damaged_bundle(server, tmp_path, damage, cause):
    damage(shutil.copytree(SHIPPED / "topics", tmp_path / "mine"))
    message = failure("models", "pull", "--models", tmp_path, "--task=topics", ESGSCORE_CACHE=tmp_path / ".cache")
    assert str(tmp_path / "mine") in message
    assert cause in message
    assert "export" in message


def test_an_embedded_server_raises_its_own_error(tmp_path):
    with pytest.raises(ModelError, match="holds no bundle"):
        Client(models=tmp_path)


def test_two_bundles_for_one_task(tmp_path):
    for name in ("old", "new"):
        shutil.copytree(SHIPPED / "topics", tmp_path / name)
    assert "both serve topics; remove one" in failure("serve", "--models", tmp_path)


def test_no_network_on_first_use(tmp_path):
    message = failure(
        "score", EXAMPLE, "-o", tmp_path / "out.csv", ESGSCORE_CACHE=tmp_path / "cache", **offline(tmp_path)
    )
    assert "cannot download" in message
    assert "esgscore models pull" in message
    assert not list(tmp_path.glob("*.csv*"))


def test_a_pulled_cache_serves_offline_and_a_damaged_one_is_mended(server, tmp_path):
    cache = tmp_path / "cache"
    assert esgscore("models", "pull", "--task=topics", ESGSCORE_CACHE=cache).returncode == 0
    table = max(cache.iterdir(), key=lambda path: path.stat().st_size)
    with table.open("r+b") as file:
        file.seek(10**8)
        file.write(b"rot")
    assert re.search(r"topics +accurate .* no\n", esgscore("models", "list", ESGSCORE_CACHE=cache).stdout)
    assert esgscore("models", "pull", "--task=topics", ESGSCORE_CACHE=cache).returncode == 0
    assert checksum(table) == table.name

    with (
        Server(tmp_path, "--task=topics", ESGSCORE_CACHE=str(cache), **offline(tmp_path)) as closed,
        Client(closed.target) as client,
    ):
        assert client.classify_sentences(SENTENCES[:1], facets=["topic"])[0].topics
        with pytest.raises(ModelError, match="no sentiment model"):
            client.classify_sentences(SENTENCES[:1])
