import dataclasses

import numpy as np
import onnx
import pytest
import torch
import transformers

from esgscore import Claim, Client, ModelError
from esgscore_export.adapter_model import export_run
from esgscore_export.network import Architecture, Network
from esgscore_export.run import load_run, save_run
from esgscore_export.writer import write_bundle
from esgscore_server.bundle import read_bundle
from esgscore_server.manifest import Description
from esgscore_server.model import Loader, relative_error
from esgscore_server.windows import pad
from samples import SENTENCES, by_label, mixtures

TONE = Description(
    id="tiny", task="sentiment", labels=["risk", "neutral", "opportunity"], multi_label=False, languages=["en"],
    window_tokens=48, reads="texts",
)  # fmt: skip


def make_run(folder, backbone, adapter="lora", **options):
    """A run whose adapter is far from its start, where several kinds would change nothing."""
    torch.manual_seed(0)
    network = Network(Architecture(backbone=str(backbone), adapter=adapter, options=options), 3)
    network.load_tuned_weights({name: 0.1 * torch.randn_like(w) for name, w in network.tuned_weights().items()})
    folder.mkdir()
    save_run(folder, network, TONE)
    return folder


@pytest.mark.parametrize("adapter", ["bottleneck", "prefix", "mam", "lora"])
def test_every_adapter_type_serves_what_torch_computes(tmp_path, backbone, run_command, adapter):
    run = make_run(tmp_path / "run", backbone, adapter)
    run_command("export", run, "-o", tmp_path / "models")
    model = Loader().load(read_bundle(tmp_path / "models/sentiment"))
    rows = [model.windower.row(model.windower.windows(text, 48)[0]) for text in mixtures(7)]
    inputs = {name: torch.from_numpy(array) for name, array in pad(rows).items()}
    network, _ = load_run(run)
    with torch.no_grad():
        expected = network(**inputs)
        network.backbone.set_active_adapters(None)
        without_adapter = network(**inputs)

    served = model.engine.run(rows)
    assert relative_error(served, expected.numpy()) < 0.03 < relative_error(served, without_adapter.numpy())
    np.testing.assert_allclose(served, np.concatenate([model.engine.run([row]) for row in rows]), atol=0.001)
    graph = onnx.load(tmp_path / "models/sentiment/model.onnx", load_external_data=False).graph
    assert not [tensor.name for tensor in graph.initializer if tensor.raw_data and "word_embeddings" in tensor.name]
    assert not [tensor.name for tensor in graph.initializer if tensor.raw_data and "query.weight" in tensor.name]


@pytest.mark.parametrize("wrong", [lambda shape: True, lambda shape: shape[1] > 40], ids=["always", "when long"])
def test_a_graph_that_differs_from_torch_is_refused(tmp_path, backbone, wrong):
    exported = export_run(make_run(tmp_path / "run", backbone), tmp_path)
    [kept] = write_bundle(exported, tmp_path / "models/sentiment")

    def drifting(**inputs):
        return exported.reference(**inputs) * (1.01 if wrong(inputs["input_ids"].shape) else 1)

    with pytest.raises(ModelError, match="ONNX outputs differ from torch's"):
        write_bundle(dataclasses.replace(exported, reference=drifting), kept.folder)
    assert list((tmp_path / "models").iterdir()) == [kept.folder]
    assert read_bundle(kept.folder) == kept


def test_a_bundle_is_replaced_only_on_request(tmp_path, backbone, run_command):
    export = "export", make_run(tmp_path / "run", backbone), "-o", tmp_path / "models"
    run_command(*export)
    assert "--force" in run_command(*export, fails=True)
    run_command(*export, "--force", "--precision=fp32")
    assert read_bundle(tmp_path / "models/sentiment").manifest.precision == "fp32"


def test_a_changed_backbone_is_refused(tmp_path, tiny):
    backbone = tiny()
    [bundle] = write_bundle(export_run(make_run(tmp_path / "run", backbone), tmp_path), tmp_path / "bundle")
    with (backbone / "model.safetensors").open("ab") as weights:
        weights.write(b"\0")
    with pytest.raises(ModelError, match="checksum differs"):
        Loader().load(bundle)


def test_hugging_face_classifiers_are_served_as_their_pipelines_answer(tmp_path, tiny, run_command):
    stances = {0: "ENTAILMENT", 1: "NEUTRAL", 2: "CONTRADICTION"}
    folders = {
        "topics": tiny(
            "BertForSequenceClassification",
            id2label={0: "Blue Economy", 1: "Other"},
            problem_type="multi_label_classification",
        ),
        "claims": tiny("BertForSequenceClassification", id2label=stances),
        "relevance": tiny("ElectraForSequenceClassification", num_labels=1),
    }
    for task, folder in folders.items():
        run_command("export", folder, "--task", task, "-o", tmp_path / "models", "--precision=fp32")
    query, text = "storms", SENTENCES[1]

    def pipeline(task, inputs):
        classify = transformers.pipeline("text-classification", str(folders[task]), top_k=None)
        return {answer["label"]: answer["score"] for answer in classify([inputs])[0]}

    with Client(models=tmp_path / "models", tasks=list(folders)) as client:
        topics = by_label(client.classify_sentences([text], facets=["topic"])[0].topics)
        evidence = client.check_claims([Claim(text=query, evidence=[text])])[0].evidence[0]
        match = client.score_relevance([query], [text])[0].matches[0]
    assert topics["blue_economy"] == pytest.approx(pipeline("topics", text)["Blue Economy"], abs=1e-5)
    stance = pipeline("claims", {"text": text, "text_pair": query})
    assert evidence.refutes_probability == pytest.approx(stance["CONTRADICTION"], abs=1e-5)
    assert [match.probability] == pytest.approx(
        list(pipeline("relevance", {"text": query, "text_pair": text}).values()), abs=1e-5
    )


def test_what_cannot_be_exported_is_explained(tmp_path, tiny, backbone, run_command):
    def refusal(*arguments):
        return run_command("export", *arguments, "-o", tmp_path / "models", fails=True)

    classifier = tiny("BertForSequenceClassification")
    assert "give --task" in refusal(classifier)
    assert "no trained classifier" in refusal(backbone, "--task=topics")
    assert "has 2 outputs" in refusal(classifier, "--task=topics", "--label=one")
    assert "claims needs the labels" in refusal(classifier, "--task=claims")
    assert "cannot read windows of 600" in refusal(classifier, "--task=topics", "--window-tokens=600")
    assert not list(tmp_path.glob("models/*"))


def test_a_fully_tuned_backbone_with_only_a_vocabulary_exports_whole(tmp_path, tiny, run_command):
    """As SciBERT is published."""
    folder = tiny()
    torch.save(transformers.AutoModel.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    for name in ("model.safetensors", "tokenizer.json"):
        (folder / name).unlink()
    run_command("export", make_run(tmp_path / "run", folder, "full"), "-o", tmp_path / "models")
    folder.rename(tmp_path / "gone")
    assert Loader().load(read_bundle(tmp_path / "models/sentiment")).manifest.backbone is None
