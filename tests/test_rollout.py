import json
import shutil

import psutil

from esgscore import Client
from esgscore_server.bundle import SHIPPED
from processes import EXAMPLE, Server, calling, esgscore, wait_until
from samples import SENTENCES


def _publish(bundle, **fields):
    manifest = bundle / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | fields))


def test_a_new_bundle_is_swapped_in_under_load_and_a_bad_one_is_not(server, tmp_path):
    bundle = shutil.copytree(SHIPPED / "sentiment", tmp_path / "models/sentiment")
    options = "--task=sentiment", f"--models={bundle.parent}", "--reload-seconds=0.05"
    with Server(tmp_path, *options) as own, Client(own.target) as client:

        def call():
            [name] = {r.sentiment_model.id for r in client.classify_sentences(SENTENCES, facets=["sentiment"])}
            return name

        with calling(call, 3) as answered_by:
            wait_until(lambda: answered_by)
            _publish(bundle, id="second", calibration={"scale": 2.0})
            wait_until(lambda: answered_by[-1] == "second", 120)
            assert own.metric("esgscore_model_info") == own.metric("esgscore_model_info", model="second") == 1

            graph = (bundle / "model.onnx").read_bytes()
            (bundle / "model.onnx").write_bytes(graph[:1000])
            _publish(bundle, id="third")
            wait_until(lambda: own.metric("esgscore_reload_failing", what="models"))
            assert "model.onnx does not match its checksum" in own.log()
            assert call() == "second"

            (bundle / "model.onnx").write_bytes(graph)
            wait_until(lambda: answered_by[-1] == "third")
        assert own.metric("esgscore_reload_failing") == 0
        assert own.metric("esgscore_reloads_total", result="failed") >= 1


def test_a_model_that_does_not_fit_a_corpus_is_refused_and_replaced_files_are_let_go(server, tmp_path):
    bundle, corpus = shutil.copytree(SHIPPED / "relevance", tmp_path / "models/relevance"), tmp_path / "plans"
    assert esgscore("index", EXAMPLE, "-o", corpus).returncode == 0
    options = "--task=relevance", f"--models={bundle.parent}", f"--corpus={corpus}", "--reload-seconds=0.05"
    with Server(tmp_path, *options) as own, Client(own.target) as client:

        def search():
            return client.score_relevance(["drought"], corpus="plans")[0].model.id

        with calling(search):
            _publish(bundle, id="second", thresholds={"relevant": 0.5})
            wait_until(lambda: own.metric("esgscore_reload_failing"), 120)
            assert "renew it with `esgscore index" in own.log()
            assert esgscore("index", corpus, "-o", corpus, "--force", "--models", bundle.parent).returncode == 0
            wait_until(lambda: search() == "second")
        mapped = psutil.Process(own.process.pid).memory_maps
        wait_until(lambda: not [region for region in mapped() if "vectors.f32 (deleted)" in region.path], 10)
