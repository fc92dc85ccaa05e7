import asyncio
import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esgscore import AsyncClient, Claim, Client, DeadlineError, EsgscoreError, InvalidInputError, UnavailableError, jobs
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1 import scoring_pb2_grpc
from processes import free_port, wait_until
from samples import GERMAN, SENTENCES, mixtures, quick, selected

TEXTS = [GERMAN, *SENTENCES, *mixtures(5)[:3]]
THEMES = ["wind power", "storms", "public transport", "child labour", "green finance", "livestock"]
CLAIMS = [Claim(text=text, evidence=SENTENCES[:3]) for text in SENTENCES]
JOBS = [
    lambda client: client.classify_sentences(iter(TEXTS)),
    lambda client: client.identify_esg_issues(TEXTS),
    lambda client: client.check_claims(CLAIMS),
    lambda client: client.score_relevance(THEMES, TEXTS),
    lambda client: client.score_relevance(THEMES, TEXTS, top_k=3),
]


def _fields(results):
    """Every value in some messages, in order, so that probabilities can be compared approximately."""
    return [float(word) if word[0].isdigit() else word for result in results for word in str(result).split()]


@pytest.mark.parametrize("job", JOBS)
def test_a_split_job_gives_what_one_call_gives(client, strict_server, job):
    async def run_async():
        async with AsyncClient(strict_server.target) as splitting:
            return await job(splitting)

    whole, calls_before = (
        pytest.approx(_fields(job(client)), abs=0.001),
        strict_server.metric("esgscore_request_seconds_count"),
    )
    with Client(strict_server.target) as splitting:
        assert _fields(job(splitting)) == whole
    assert strict_server.metric("esgscore_request_seconds_count") - calls_before > 3
    assert _fields(asyncio.run(run_async())) == whole


@quick
@given(st.lists(st.integers(1, 60), min_size=1, max_size=30), st.integers(1, 9), st.integers(0, 4), st.booleans())
def test_relevance_calls_cover_each_pair_once_within_the_limits(lengths, theme_count, top_k, reads_pairs):
    limits = pb.Limits(max_texts=5, max_tokens=400, max_scores=12, max_request_bytes=900)
    info = pb.GetInfoResponse(limits=limits, models=[pb.ModelInfo(task="relevance", reads_pairs=reads_pairs)])
    themes = [f"theme {index}" for index in range(theme_count)]
    passages = [f"{index} {'𝕏' * length}" for index, length in enumerate(lengths)]
    requests = [call.request for call in jobs.relate(themes, passages, "", None, top_k, "fast", "").calls(info)]
    asked = [(theme, passage) for request in requests for theme in request.themes for passage in request.passages]
    assert sorted(asked) == sorted((theme, passage) for theme in themes for passage in passages)
    for request in requests:
        assert max(len(request.themes), len(request.passages)) <= limits.max_texts
        assert len(request.themes) * min(top_k or 99, len(request.passages)) <= limits.max_scores
        assert request.ByteSize() <= limits.max_request_bytes


def test_errors_count_within_the_whole_job(strict_server):
    with Client(strict_server.target) as client, pytest.raises(InvalidInputError, match=r"texts\[9\] .*max_tokens"):
        client.classify_sentences([*SENTENCES, "word " * 2000])


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda client: client.classify_sentences("one string"), "give a list"),
        (lambda client: client.classify_sentences(["a"] * 5000 + [" "]), r"texts\[5000\] is blank"),
        (lambda client: client.classify_sentences(["a", float("nan")]), r"texts\[1\] is a float"),
        (lambda client: client.classify_sentences(["a\udc80"]), "not valid Unicode"),
        (lambda client: client.classify_sentences(["a"], facets="topic"), "facets must be a list"),
        (lambda client: client.identify_esg_issues(["a"], tier="best"), "tier must be"),
        (lambda client: client.check_claims([("a", ["b"])]), "give Claim"),
        (lambda client: client.score_relevance(["a"], []), "passages is empty"),
    ],
)
def test_a_bad_job_is_refused_before_anything_is_sent(job, message):
    with Client(f"127.0.0.1:{free_port()}") as client, pytest.raises(InvalidInputError, match=message):
        job(client)


def test_an_empty_job_has_no_results(client):
    assert client.classify_sentences([]) == client.check_claims([]) == client.score_relevance([], ["a"]) == []


def test_deadline(server):
    with Client(server.target, timeout=0.3) as client, pytest.raises(DeadlineError, match="raise the client's timeout"):
        client.identify_esg_issues(["word " * 100_000])


def test_no_server():
    target = f"127.0.0.1:{free_port()}"
    with Client(target) as client, pytest.raises(UnavailableError, match=f"cannot reach {target}"):
        client.info()


@contextmanager
def _failing_twice(code, info):
    """A gRPC server that fails its first two calls; yields its address and its attempts."""
    attempts = []

    def identify(request, context):
        attempts.append(request)
        if len(attempts) <= 2:
            context.abort(code, "not now")
        return pb.IdentifyESGIssuesResponse(results=[{}])

    service = scoring_pb2_grpc.ScoringServiceServicer()
    service.IdentifyESGIssues, service.GetInfo = identify, lambda *_: info
    server = grpc.server(ThreadPoolExecutor(1))
    scoring_pb2_grpc.add_ScoringServiceServicer_to_server(service, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}", attempts
    server.stop(0)


def test_unavailable_is_retried_even_for_a_large_request(client):
    with _failing_twice(grpc.StatusCode.UNAVAILABLE, client.info()) as (target, attempts), Client(target) as retrying:
        assert len(retrying.identify_esg_issues(["a" * 10**6])) == 1
    assert len(attempts) == 3


@pytest.mark.parametrize("status", ["RESOURCE_EXHAUSTED", "INVALID_ARGUMENT", "INTERNAL"])
def test_other_failures_are_not_retried(client, status):
    with (
        _failing_twice(grpc.StatusCode[status], client.info()) as (target, attempts),
        Client(target) as once,
        pytest.raises(EsgscoreError, match="not now"),
    ):
        once.identify_esg_issues(["a"])
    assert len(attempts) == 1


def _embedded_servers(parent=None):
    children = psutil.Process(parent).children()
    return [child for child in children if child.status() != "zombie" and "esgscore_server" in child.cmdline()]


def test_embedded_server_ends_with_its_client(server):
    with Client(tasks=["esg"]) as client:
        assert "supply_chain_labor_standards" in selected(client.identify_esg_issues([SENTENCES[6]])[0].issues)
        assert len(_embedded_servers()) == 1
    assert not _embedded_servers()
    with pytest.raises(EsgscoreError, match="closed"):
        client.info()
    assert Client(tasks=["esg"]).info().models
    gc.collect()
    assert not _embedded_servers()


def test_async_embedded_server_serves_concurrent_first_calls(server):
    async def run():
        client = AsyncClient(tasks=["esg"])
        results = await asyncio.gather(*(client.identify_esg_issues([text]) for text in SENTENCES))
        await client.close()
        return results

    assert [len(result.issues) for [result] in asyncio.run(run())] == [35] * len(SENTENCES)
    assert not _embedded_servers()


def test_embedded_server_ends_when_its_parent_is_killed(server):
    program = "import esgscore; client = esgscore.Client(tasks=['esg']); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [child] = _embedded_servers(parent.pid)
        parent.kill()
    assert wait_until(lambda: not child.is_running() or child.status() == "zombie")
