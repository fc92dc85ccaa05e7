import asyncio
import re

import grpc
import pytest
import trustme

from esgscore import AsyncClient, AuthenticationError, Client, Credentials, InvalidInputError, UnavailableError
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub
from esgscore_server.security import check_exposure
from esgscore_server.settings import Settings
from processes import EXAMPLE, Server, calling, esgscore, failure, health, wait_until
from samples import SENTENCES

OLD, NEW = "old-key-0123456789abcdef", "new-key-0123456789abcdef"
FAST = "--preload=students", "--reload-seconds=0.05"


def _issue(folder, name):
    """An authority's file, and a certificate and key that it signed."""
    authority, files = trustme.CA(), [folder / f"{name}.{kind}" for kind in ("ca", "crt", "key")]
    signed = authority.issue_cert("127.0.0.1")
    for pem, file in zip((authority.cert_pem, signed.cert_chain_pems[0], signed.private_key_pem), files, strict=True):
        pem.write_to_path(file)
    return files


def _admitted(server, **credentials):
    with Client(server.target, credentials=Credentials(**credentials), timeout=0.5) as client:
        try:
            return bool(client.info().models)
        except (AuthenticationError, UnavailableError, TimeoutError):
            return False


def test_keys_guard_every_rpc_and_rotate_with_no_failed_call(tmp_path):
    (keys := tmp_path / "keys").write_text(f"\ufeff# the pipeline\r\n\r\n {OLD} \r\n", encoding="utf-8")
    with Server(tmp_path, *FAST, f"--api-keys={keys}", "--log-calls=all") as server:
        with grpc.insecure_channel(server.target) as channel:
            for method in pb.DESCRIPTOR.services_by_name["ScoringService"].methods:
                for headers in ([], [("authorization", f"Bearer {NEW}")], [("authorization", OLD)]):
                    with pytest.raises(grpc.RpcError) as caught:
                        request = getattr(pb, method.input_type.name)()
                        getattr(ScoringServiceStub(channel), method.name)(request, metadata=headers)
                    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
        assert health(server.target) == "SERVING"

        with Client(server.target, credentials=Credentials(OLD), tier="fast") as client:
            with calling(lambda: client.classify_sentences(SENTENCES)):
                keys.write_text(f"{OLD}\n{NEW}\n")
                wait_until(lambda: _admitted(server, api_key=NEW))
                keys.write_text("too short")
                wait_until(lambda: server.metric("esgscore_reload_failing", what="keys"))
            keys.write_text(NEW)
            wait_until(lambda: not _admitted(server, api_key=OLD))
            with pytest.raises(AuthenticationError, match="not one of this server's"):
                client.info()
        keys.write_text("")
        wait_until(lambda: not _admitted(server, api_key=NEW))
        assert "-key-" not in server.log() + server.metrics()


def test_mutual_tls_with_keys_from_every_client_and_command(tmp_path):
    (ca, certificate, key), (client_ca, own, own_key), (_, *stranger) = (_issue(tmp_path, name) for name in "abc")
    (keys := tmp_path / "keys").write_text(OLD)
    secured = f"--tls-cert={certificate}", f"--tls-key={key}", f"--client-ca={client_ca}", f"--api-keys={keys}"
    right = {"api_key": OLD, "ca_file": ca, "client_cert": own, "client_key": own_key}
    with Server(tmp_path, *FAST, *secured, "--health-port=0") as server:
        assert _admitted(server, **right)
        for wrong in (
            {"api_key": NEW},
            {"ca_file": client_ca},
            {"client_cert": None, "client_key": None},
            dict(zip(["client_cert", "client_key"], stranger, strict=True)),
            {"ca_file": None, "client_cert": None, "client_key": None},
        ):
            assert not _admitted(server, **right | wrong), wrong

        async def call():
            async with AsyncClient(server.target, credentials=Credentials(**right), tier="fast") as client:
                return await client.identify_esg_issues(SENTENCES)

        assert len(asyncio.run(call())) == len(SENTENCES)
        variables = {"TARGET": server.target, "API_KEY_FILE": keys, "CA_FILE": ca, "CLIENT_CERT": own, "TIER": "fast"}
        variables = {f"ESGSCORE_{name}": value for name, value in variables.items()}
        for command in (["score"], ["evidence", "--theme=drought"]):
            assert esgscore(*command, EXAMPLE, "--client-key", own_key, **variables).returncode == 0
        assert "give both" in failure("check", EXAMPLE, "--claim=It rains.", **variables)

        probes = re.search(r"Health checks at (\S+)", server.log())[1]
        assert health(probes) == "SERVING"
        with Client(probes) as client, pytest.raises(Exception, match="no esgscore server"):
            client.info()

        old_ca = tmp_path / "old.ca"
        old_ca.write_bytes(ca.read_bytes())
        _issue(tmp_path, "a")
        wait_until(lambda: _admitted(server, **right))
        assert not _admitted(server, **right | {"ca_file": old_ca})


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "esgscore.test"])
def test_beyond_loopback_needs_authentication_or_the_flag(host, tmp_path):
    for unsafe in ({}, {"tls_cert": tmp_path, "tls_key": tmp_path}):
        with pytest.raises(InvalidInputError, match="--allow-unauthenticated"):
            check_exposure(Settings(host=host, **unsafe))
    check_exposure(Settings(host=host, api_keys=tmp_path))
    check_exposure(Settings(host=host, allow_unauthenticated=True))


def test_unsafe_or_wrong_settings_stop_the_start(tmp_path):
    (_, certificate, _), (_, _, other_key) = _issue(tmp_path, "a"), _issue(tmp_path, "b")
    (empty := tmp_path / "empty").touch()
    assert "give --api-keys" in failure("serve", ESGSCORE_HOST="0.0.0.0")
    for options, message in {
        (f"--api-keys={empty}",): "holds no key",
        (f"--tls-cert={certificate}",): "needs both",
        (f"--tls-cert={certificate}", f"--tls-key={other_key}"): "a certificate and its unencrypted key",
    }.items():
        assert message in failure("serve", "--port=0", "--metrics-port=0", *options)


def test_a_key_leaves_the_machine_only_over_tls_unless_told_otherwise():
    assert Credentials(OLD).for_channel("esgscore.test:50051") is not None
    assert Credentials(OLD, tls=False).for_channel("esgscore.test:50051") is None
    assert [Credentials(OLD).for_channel(f"{host}:1") for host in ("localhost", "127.0.0.1", "[::1]")] == [None] * 3
    assert OLD not in repr(Credentials(OLD))
