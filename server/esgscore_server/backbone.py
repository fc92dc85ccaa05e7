"""Finds the files of a frozen backbone, downloading them from Hugging Face the first time."""

from pathlib import Path

from esgscore.errors import ModelError, UnavailableError

WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.json"


def backbone_file(name: str, revision: str | None, file: str) -> Path:
    if Path(name).is_dir() or Path(name).is_absolute():
        if not (path := Path(name, file)).is_file():
            raise ModelError(f"the backbone folder {name} has no {file}; save the backbone there again")
        return path

    # A server whose models are cached never gets here, and is spared this slow import.
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the hub raises its HTTP library's errors, and that library varies
        raise UnavailableError(
            f"cannot download {file} of {name} from Hugging Face ({type(error).__name__}). The first use needs "
            "the network: connect, set HF_ENDPOINT to a mirror, or run `esgscore models pull` on a connected "
            "machine and copy its cache folder to ESGSCORE_CACHE"
        ) from error
