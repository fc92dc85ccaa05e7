"""Tiny real transformers, made on the spot, so that training and export run in seconds."""

import string

import pytest

pytest.importorskip("torch", reason="needs the train extra")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Saves a two-layer BERT of the given class, and returns its folder."""
    import torch
    import transformers

    letters = string.ascii_lowercase + string.digits
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]

    def save(kind="BertModel", **options):
        folder = tmp_path_factory.mktemp("tiny")
        (folder / "vocab.txt").write_text("\n".join(vocabulary))
        transformers.BertTokenizerFast(str(folder / "vocab.txt")).save_pretrained(folder)
        model_class = getattr(transformers, kind)
        sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
        torch.manual_seed(0)
        config = model_class.config_class(vocab_size=len(vocabulary), initializer_range=0.05, **sizes, **options)
        model_class(config).save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def backbone(tiny):
    return tiny()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ESGSCORE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def run_command():
    """Runs `esgscore` in this process, which has already paid for importing torch."""
    from click.testing import CliRunner

    from esgscore.cli import main

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result.output

    return run
