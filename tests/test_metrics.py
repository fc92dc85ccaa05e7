import json
import shutil
import subprocess
import urllib.request
from contextlib import suppress
from urllib.parse import urlencode

import pytest

from esgscore import InvalidInputError
from processes import free_port, wait_until
from samples import SENTENCES


def test_calls_are_timed_per_rpc_and_stages_per_model(server, client):
    def counts():
        calls = {"rpc": "IdentifyESGIssues"}
        return [
            server.metric("esgscore_request_seconds_count", **calls, status="OK"),
            server.metric("esgscore_request_seconds_count", **calls, status="INVALID_ARGUMENT"),
            *(
                server.metric(f"esgscore_{stage}_seconds_count", model=model)
                for stage in ("tokenise", "queue", "inference")
            ),
        ]

    model = client.identify_esg_issues(SENTENCES[:1])[0].model.id
    before = counts()
    client.identify_esg_issues(SENTENCES[:1])
    with pytest.raises(InvalidInputError):
        client.identify_esg_issues(SENTENCES[:1], language="French")
    assert wait_until(lambda: counts() == [count + 1 for count in before], 5)
    assert server.metric("esgscore_model_info") == 5


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
def test_prometheus_scrapes_a_latency_quantile(server, client, tmp_path):
    client.classify_sentences(SENTENCES)
    job = {"job_name": "esgscore", "scrape_interval": "1s", "static_configs": [{"targets": [server.metrics_address]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    query = urlencode(
        {"query": 'histogram_quantile(0.5, esgscore_request_seconds_bucket{rpc="ClassifySentence",status="OK"})'}
    )

    def series():
        with suppress(OSError), urllib.request.urlopen(f"http://{address}/api/v1/query?{query}") as response:
            return json.load(response)["data"]["result"]

    command = ["prometheus", f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            [median] = wait_until(series)
        finally:
            prometheus.kill()
    assert float(median["value"][1]) > 0
