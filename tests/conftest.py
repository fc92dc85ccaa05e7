import grpc
import pytest

from esgscore import Client
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub
from processes import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real server process with the shipped models and default limits."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def strict_server(tmp_path_factory):
    """One with limits so low that small jobs have to be split."""
    limits = "--max-texts=4", "--max-tokens=1500", "--max-scores=80", "--max-request-bytes=20000"
    with Server(tmp_path_factory.mktemp("strict"), *limits) as running:
        yield running


@pytest.fixture(scope="session")
def stub(server):
    """A stock gRPC client, with none of the Python client's checks."""
    with grpc.insecure_channel(server.target) as channel:
        yield ScoringServiceStub(channel)


@pytest.fixture(scope="session")
def client(server):
    with Client(server.target) as connected:
        yield connected
