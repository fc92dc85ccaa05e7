"""Admission, and work that nobody waits for. Rates and latencies are measured in benchmarks/overload.py."""

import asyncio
import sys
from contextlib import ExitStack, suppress

import grpc
import psutil
import pytest
from google.rpc import error_details_pb2, status_pb2
from hypothesis import given
from hypothesis import strategies as st

from esgscore import AsyncClient, Client, OverloadedError
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub
from esgscore_server.admission import Admission
from processes import Server, wait_until
from samples import FILLER, SENTENCES, by_label, mixtures, quick

LONG = pb.IdentifyESGIssuesRequest(texts=[f"{FILLER * 4} {number}" for number in range(1000)])
REFUSES_THEN_STALLS = """
import asyncio, itertools, esgscore.cli, esgscore_server.service
turns = itertools.cycle([True, False])
async def answer(*_):
    if next(turns):
        raise esgscore.OverloadedError("busy", 0.05)
    await asyncio.Event().wait()
esgscore_server.service.Service.IdentifyESGIssues = answer
esgscore.cli.main()
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    # Few threads, so that long calls stay long on a machine of any size.
    options = "--task=esg", "--task=relevance", "--max-work=4000", "--threads=2"
    with Server(tmp_path_factory.mktemp("small"), *options) as server:
        yield server


@pytest.fixture
def stub(small):
    with grpc.insecure_channel(small.target) as channel:
        yield ScoringServiceStub(channel)


@pytest.fixture
def full(small, stub):
    """Three long calls fill the room for large ones until the test ends."""
    calls = [stub.IdentifyESGIssues.future(LONG) for _ in range(3)]
    wait_until(lambda: small.metric("esgscore_work") == 3000)
    yield calls
    for call in calls:
        call.cancel()
    wait_until(lambda: small.metric("esgscore_work") == 0)


@quick
@given(st.integers(1, 10**5), st.lists(st.one_of(st.integers(10, 500), st.integers(501, 10**7)), max_size=300))
def test_held_work_stays_within_the_limit_and_an_idle_server_takes_any_call(limit, estimates):
    admission = Admission(limit)
    with ExitStack() as held:
        for index, estimate in enumerate(estimates):
            try:
                held.enter_context(admission.admit(estimate))
            except OverloadedError:
                assert index > 0
            assert admission.held <= limit
    assert admission.held == 0


def test_the_excess_of_any_rpc_gets_a_retry_hint_while_a_small_call_is_answered(small, stub, full):
    for send in (
        lambda: stub.IdentifyESGIssues(LONG),
        lambda: stub.ScoreRelevance(pb.ScoreRelevanceRequest(themes=["a"], passages=LONG.texts)),
    ):
        with pytest.raises(grpc.RpcError) as caught:
            send()
        assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        status = status_pb2.Status.FromString(dict(caught.value.trailing_metadata())["grpc-status-details-bin"])
        assert (
            50 <= error_details_pb2.RetryInfo.FromString(status.details[1].value).retry_delay.ToMilliseconds() <= 2000
        )
    assert stub.IdentifyESGIssues(pb.IdentifyESGIssuesRequest(texts=SENTENCES[:1])).results
    assert not any(call.done() for call in full)


def test_a_client_gives_up_on_a_busy_server_at_its_timeout(small, full):
    with Client(small.target, timeout=1) as client, pytest.raises(OverloadedError, match="stayed too busy for 1 s"):
        client.identify_esg_issues(LONG.texts[:20])


def _ask(target):
    with Client(target, timeout=2) as client:
        client.identify_esg_issues(SENTENCES)


def _ask_async(target):
    async def ask():
        async with AsyncClient(target, timeout=2) as client:
            await client.identify_esg_issues(SENTENCES)

    asyncio.run(ask())


def test_a_deadline_that_falls_within_a_repeated_try_is_still_overload(server, tmp_path):
    with Server(tmp_path, "--task=esg", command=[sys.executable, "-c", REFUSES_THEN_STALLS]) as own:
        for ask in (_ask, _ask_async):
            with pytest.raises(OverloadedError, match="stayed too busy for 2 s"):
                ask(own.target)
        assert own.metric("esgscore_request_seconds_count", status="RESOURCE_EXHAUSTED") == 2


def test_in_waves_of_overload_every_caller_gets_its_own_answers_and_memory_stays_flat(small):
    jobs = [mixtures(5, seed) for seed in range(24)]

    async def wave():
        async with AsyncClient(small.target) as client:
            return await asyncio.gather(*(client.identify_esg_issues(texts) for texts in jobs))

    with Client(small.target) as client:
        expected = client.identify_esg_issues([text for texts in jobs for text in texts])
    resident = []
    for _ in range(3):
        refused = small.metric("esgscore_request_seconds_count", status="RESOURCE_EXHAUSTED")
        results = [result for results in asyncio.run(wave()) for result in results]
        assert small.metric("esgscore_request_seconds_count", status="RESOURCE_EXHAUSTED") > refused
        for result, alone in zip(results, expected, strict=True):
            assert by_label(result.issues) == pytest.approx(by_label(alone.issues), abs=0.001)
        resident.append(psutil.Process(small.process.pid).memory_info().rss)
    assert resident[-1] - resident[0] < 30e6


@pytest.mark.parametrize("ending", ["DEADLINE_EXCEEDED", "CANCELLED"])
def test_abandoned_work_is_dropped(small, stub, ending):
    tokens, ended = small.metric("esgscore_tokens_total"), small.metric("esgscore_request_seconds_count", status=ending)
    call = stub.IdentifyESGIssues.future(LONG, timeout=None if ending == "CANCELLED" else 0.7)
    if ending == "CANCELLED":
        wait_until(lambda: small.metric("esgscore_tokens_total") > tokens)
        call.cancel()
    with suppress(grpc.RpcError, grpc.FutureCancelledError):
        call.result()
    wait_until(lambda: small.metric("esgscore_request_seconds_count", status=ending) > ended, 10)
    assert (small.metric("esgscore_work"), small.metric("esgscore_queued_rows")) == (0, 0)
    assert small.metric("esgscore_tokens_total") - tokens < 40_000  # of about 80,000


def test_every_expired_call_is_counted_as_expired(small, stub):
    def ended():
        return [small.metric("esgscore_request_seconds_count", status=s) for s in ("DEADLINE_EXCEEDED", "CANCELLED")]

    expired, cancelled = ended()
    for _ in range(15):
        with pytest.raises(grpc.RpcError):
            stub.IdentifyESGIssues(LONG, timeout=0.2)
    wait_until(lambda: small.metric("esgscore_work") == 0 and ended()[0] > expired)
    assert ended()[1] == cancelled


def test_refused_requests_do_not_pile_up_in_memory(small, stub):
    # One is refused on the event loop, and the other on a helper thread.
    for request in (pb.IdentifyESGIssuesRequest(texts=[FILLER * 80] * count) for count in (1500, 1000)):
        resident = []
        for _ in range(50):
            with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
                stub.IdentifyESGIssues(request)
            resident.append(psutil.Process(small.process.pid).memory_info().rss)
        assert max(resident) - resident[2] < 15 * request.ByteSize()
