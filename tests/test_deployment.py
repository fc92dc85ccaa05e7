"""The Kubernetes manifests, the image's pins, settings and devices."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import fields

import numpy as np
import onnxruntime
import pyarrow.parquet
import pytest
import trustme
import yaml
from packaging.requirements import Requirement

from esgscore import Client
from esgscore_server.bundle import find_bundles
from esgscore_server.cache import Cache
from esgscore_server.commands import serve
from esgscore_server.engine import Engine
from esgscore_server.limits import Limits
from esgscore_server.model import Model, probe_error
from esgscore_server.settings import Settings
from esgscore_server.windows import Windower
from processes import COMMAND, EXAMPLE, ROOT, Server, failure, free_port, health, wait_until
from samples import GERMAN

K8S = ROOT / "k8s"


def _container(file):
    return yaml.safe_load((K8S / file).read_text())["spec"]["template"]["spec"]["containers"][0]


@pytest.fixture
def kubectl(tmp_path):
    """Talks to a real API server on loopback."""
    if not all(map(shutil.which, ["etcd", "kube-apiserver", "kubectl"])):
        pytest.skip("needs etcd, kube-apiserver and kubectl")
    store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.write_to_path(tmp_path / "accounts.key")
    (tmp_path / "tokens.csv").write_text("secret,tester,1,system:masters\n")
    etcd = f"etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peers}"
    api = (
        f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
        f"--endpoint-reconciler-type=none --secure-port={port} --cert-dir=. --token-auth-file=tokens.csv "
        "--service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key "
        "--service-account-issuer=test --service-cluster-ip-range=10.0.0.0/24"
    )
    processes = [subprocess.Popen(line.split(), cwd=tmp_path, stderr=subprocess.DEVNULL) for line in (etcd, api)]

    def run(*arguments, stdin=None):
        own = (
            f"--server=https://127.0.0.1:{port}",
            "--token=secret",
            f"--certificate-authority={tmp_path}/apiserver.crt",
        )
        command = ["kubectl", *own, f"--cache-dir={tmp_path}", f"--kubeconfig={os.devnull}", *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True)

    try:
        wait_until(lambda: run("get", "--raw=/readyz").returncode == 0, 120)
        yield run
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _stand_in(kind):
    """The Prometheus operator's own definitions are not here, so its two kinds take any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def test_a_real_api_server_takes_every_overlay_under_the_restricted_policy(kubectl):
    for kind in ("ServiceMonitor", "PrometheusRule"):
        assert kubectl("apply", "-f", "-", stdin=json.dumps(_stand_in(kind))).returncode == 0
    kubectl("wait", "--for=condition=established", "crd", "--all")
    for overlay in ("base", "gpu", "monitoring", "score-job"):
        kubectl("create", "namespace", overlay)
        kubectl("label", "namespace", overlay, "pod-security.kubernetes.io/warn=restricted")
        done = kubectl("apply", "-k", K8S / overlay, "-n", overlay, "--validate=strict", "--warnings-as-errors")
        assert done.returncode == 0, done.stderr
    pod = json.loads(kubectl("get", "deployment/esgscore", "-n", "gpu", "-o", "json").stdout)["spec"]["template"]
    [container] = pod["spec"]["containers"]
    assert (container["image"], container["resources"]["limits"]["nvidia.com/gpu"]) == ("esgscore:0.1.0-gpu", "1")
    assert {variable["name"] for variable in container["env"]} <= {option.envvar for option in serve.params}
    service = json.loads(kubectl("get", "service/esgscore", "-n", "gpu", "-o", "json").stdout)["spec"]
    assert (service["clusterIP"], service["selector"]) == ("None", pod["metadata"]["labels"])


def test_the_deployments_probes_work_with_its_authentication(tmp_path):
    container = _container("base/deployment.yaml")
    variables = {each["name"]: each["value"].replace("/secrets", str(tmp_path)) for each in container["env"]}
    assert {container[f"{kind}Probe"]["grpc"]["port"] for kind in ("startup", "readiness", "liveness")} == {
        int(variables["ESGSCORE_HEALTH_PORT"])
    }
    for folder in ("keys", "tls"):
        (tmp_path / folder).mkdir()
    signed = trustme.CA().issue_cert("esgscore")
    signed.cert_chain_pems[0].write_to_path(variables["ESGSCORE_TLS_CERT"])
    signed.private_key_pem.write_to_path(variables["ESGSCORE_TLS_KEY"])
    (tmp_path / "keys/api-keys").write_text("k" * 16)
    with Server(tmp_path, "--preload=students", **variables | {"ESGSCORE_HEALTH_PORT": str(port := free_port())}):
        assert health(f"127.0.0.1:{port}") == "SERVING"


def test_the_indexed_job_scores_each_file_once(tmp_path):
    container = _container("score-job/job.yaml")
    variables = os.environ | {each["name"]: each["value"] for each in container["env"]} | {"ESGSCORE_TIER": "fast"}
    assert int(variables["SHARDS"]) == yaml.safe_load((K8S / "score-job/job.yaml").read_text())["spec"]["completions"]
    (tmp_path / "documents").mkdir()
    for number in range(6):
        (tmp_path / f"documents/{number}.html").write_text(
            EXAMPLE.read_text().replace("</body>", f"<p>Plan {number}.</body>")
        )
    for index in range(4):
        own = {"JOB_COMPLETION_INDEX": str(index), "PATH": f"{os.path.dirname(COMMAND)}:{os.defpath}"}  # noqa: PTH120
        subprocess.run(container["command"], cwd=tmp_path, env=variables | own, check=True, capture_output=True)
    files = [set(pyarrow.parquet.read_table(part)["file"].to_pylist()) for part in (tmp_path / "scores").iterdir()]
    assert sorted(name for part in files for name in part) == [f"documents/{number}.html" for number in range(6)]


def test_a_server_with_nowhere_to_write_answers_and_detects_languages(server, tmp_path):
    program = f"import tempfile, esgscore.cli; tempfile.tempdir = {str(tmp_path / 'none')!r}; esgscore.cli.main()"
    with Server(tmp_path, command=[sys.executable, "-c", program]) as own, Client(own.target) as client:
        for tier in ("fast", "accurate"):
            assert client.classify_sentences([GERMAN], tier=tier)[0].unsupported_language == "de"


def test_the_images_pins_meet_the_projects_requirements():
    pins = dict(line.split("==") for line in (ROOT / "docker/requirements.txt").read_text().split())
    for wanted in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pins[wanted.name] in wanted.specifier


def test_every_setting_is_a_flag_a_variable_and_in_the_docs(tmp_path):
    names = {each.name for each in (*fields(Settings), *fields(Limits))} - {"limits"}
    assert {(option.opts[0], option.envvar) for option in serve.params} == {
        (f"--{name.replace('_', '-')}", f"ESGSCORE_{name.upper()}") for name in names
    }
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("serving.md", "monitoring.md", "api.md"))
    assert [name for name in names if not re.search(rf"`(--{name.replace('_', '-')}\b|{name}`)", pages)] == []
    variables = {"ESGSCORE_TASK": "topics esg", "ESGSCORE_MAX_TEXTS": "7", "ESGSCORE_THREADS": "5"}
    with Server(tmp_path, "--preload=students", "--threads=3", **variables) as server, Client(server.target) as client:
        info = client.info()
    assert ({model.task for model in info.models}, info.limits.max_texts, info.threads) == ({"topics", "esg"}, 7, 3)


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="may have a GPU")
def test_cuda_does_not_fall_back_to_the_cpu():
    assert "--device cuda cannot be had" in failure("serve", "--port=0", "--metrics-port=0", "--device=cuda")


def test_the_half_precision_graph_for_a_gpu_answers_its_probes_on_a_cpu(server, tmp_path):
    cache, [bundle] = Cache(tmp_path), find_bundles(tasks=["relevance"])
    files = cache.prepared(bundle, "cuda")
    assert (tmp_path / files.graph).stat().st_size < 50e6  # 85 MB in fp32
    engine = Engine(tmp_path / files.graph, np.load(tmp_path / files.embeddings), bundle.manifest, "cpu")
    assert probe_error(Model(bundle.manifest, "", Windower(tmp_path / files.tokenizer), engine), bundle.probes()) < 0.01
