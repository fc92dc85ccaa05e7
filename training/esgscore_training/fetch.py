"""Downloads the public data from pinned upstream commits. Loaders drop the reserved bucket.

ML-ESG's English and French sets are not here: they appear to need their organisers' permission.
"""

import gzip
import io
import json
import logging
import tarfile
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd

from esgscore.errors import UnavailableError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 120


class Download(NamedTuple):
    urls: list[str]
    # From the files at those addresses to the one in the data folder.
    convert: Callable[..., bytes] = bytes


def _github(pinned: str, *paths: str) -> list[str]:
    return [f"https://raw.githubusercontent.com/{pinned}/{quote(path)}" for path in paths]


def _ndc_pages(repository: bytes) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(repository)) as source, tarfile.open(fileobj=packed, mode="w:xz") as pages:
        for member in source:
            path = PurePosixPath(member.name)
            if member.isfile() and len(path.parts) == 2 and path.suffix == ".html":
                pages.addfile(member.replace(name=f"ndc_html/{path.name}"), source.extractfile(member))
    return packed.getvalue()


def _abstracts(*chunks: bytes) -> bytes:
    """Each chunk is a gzipped object of columns, with 0 for a missing value."""
    abstracts = [text for chunk in chunks for text in json.loads(gzip.decompress(chunk))["abstract"] if text]
    return gzip.compress("\n".join(json.dumps({"abstract": text}) for text in abstracts).encode())


def _json_lines(parquet: bytes) -> bytes:
    return str(pd.read_parquet(io.BytesIO(parquet)).to_json(orient="records", lines=True)).encode()


_SECTORS = "openclimatedata/ndc-assessments/3ad0c6755a590dab4ace6491ccc5ab13df19dad3"
_LINKS = "sw1115/finalproj/00ef097acf341a52f1d7a35037983b512bf84bb9"
_SDG_TEXTS = "open-sdg/sdg-translations/0cda585851a5c6f04040a9a2755fbb4496c4eead"
_SDG_BENCHMARK = "SDGClassification/benchmark/d2037e083a889b560154af1723cec30e7e6c7960"
_CLIMATE_FEVER = "tdiggelm/climate-fever-dataset/03de61617b10a5c1935f8e08bb0e8ac1ee775356"
_FOOL_ME_TWICE = "google-research/fool-me-twice/d9db753e5acf91c0d9bf543db327ab655661eb94"
_SYMMETRIC = "TalSchuster/FeverSymmetric/fa25d17e73ea0694edc78133ec654b9f32f6db73"
_IPCC = "rlacombe/ClimateX/f3449a5b4085a41a8439e72e270da5fe23a9a3d6"
_DYNAMIC_ESG = "ymntseng/DynamicESG/4f1bd162504c35df17100ff708ebdf04c68e2b10"
_CHINESE = "LCYgogogo/ESG-dataset/141fc088ee1f59f2f1bfcb6699a51703d7cf6e2c"
_REPORTS = "tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e"
_ABSTRACTS = "mcallaghan/ml-map/2508026851f5c74410fa6e493bca353654ed6609"
_TREEBANK = "UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb"
_SENTIMENT = "https://huggingface.co/datasets/climatebert/climate_sentiment/resolve/main/data"

DOWNLOADS = {
    "ndc_html.tar.xz": Download(
        ["https://codeload.github.com/wri/ndc/tar.gz/5a577c04b3d07b813525d6aefdfc5b8d54509fe2"], _ndc_pages
    ),
    "ndc_sectors/CW_NDC_Content_26062018.xlsx": Download(_github(_SECTORS, "archive/CW_NDC_Content_26062018.xlsx")),
    "ndc_sdg/linkages.csv": Download(_github(_LINKS, "linkages.csv")),
    **{
        f"sdg_targets/{language}/{name}.yml": Download(_github(_SDG_TEXTS, f"translations/{language}/{name}.yml"))
        for language in ("en", "fr", "es")
        for name in ("global_goals", "global_targets")
    },
    "sdg_benchmark/benchmark.csv": Download(_github(_SDG_BENCHMARK, "benchmark.csv")),
    "climate_fever/climate-fever.jsonl": Download(_github(_CLIMATE_FEVER, "dataset/climate-fever.jsonl")),
    **{
        f"fool_me_twice/{name}.jsonl": Download(_github(_FOOL_ME_TWICE, f"dataset/{name}.jsonl"))
        for name in ("dev", "test")
    },
    "fever_symmetric/dev.jsonl": Download(_github(_SYMMETRIC, "symmetric_v0.2/fever_symmetric_dev.jsonl")),
    "ipcc_statements/ipcc_statements_dataset.tsv": Download(_github(_IPCC, "data/ipcc_statements_dataset.tsv")),
    **{
        f"dynamic_esg/{name}.json": Download(_github(_DYNAMIC_ESG, f"data/ML-ESG-1_Chinese/{name}.json"))
        for name in ("Train", "Dev", "Test-ans")
    },
    "zh_esg_sentences/esgdata.xlsx": Download(_github(_CHINESE, "data/Labeled ESG data/esgdata.xlsx")),
    # Named .pkl upstream, these are Parquet, and are never unpickled.
    **{
        f"corporate_sentences/{name}_{split}.parquet": Download(
            _github(_REPORTS, f"experiments/data/green_nlp_tasks/{upstream}/{split}.pkl")
        )
        for name, upstream in {"e": "esgbert_e", "s": "esgbert_s", "g": "esgbert_g", "banks": "climateBUG_data"}.items()
        for split in ("train", "dev", "test")
    },
    "ud_ewt/en_ewt-ud-train.conllu.gz": Download(_github(_TREEBANK, "en_ewt-ud-train.conllu"), gzip.compress),
    **{
        f"ud_ewt/en_ewt-ud-{split}.conllu": Download(_github(_TREEBANK, f"en_ewt-ud-{split}.conllu"))
        for split in ("dev", "test")
    },
    "climate_abstracts/openalex.jsonl.gz": Download(
        _github(_ABSTRACTS, *(f"app/assets/data_{chunk}.json" for chunk in range(6))), _abstracts
    ),
    "climate_sentiment/train.jsonl": Download(
        [f"{_SENTIMENT}/train-00000-of-00001-04b49ae22f595095.parquet"], _json_lines
    ),
    "climate_sentiment/test.jsonl": Download(
        [f"{_SENTIMENT}/test-00000-of-00001-3f9f7af4f5914b8e.parquet"], _json_lines
    ),
}


def fetch_all(folder: Path, downloads: dict[str, Download] = DOWNLOADS) -> None:
    """Files appear whole or not at all, and one that fails does not stop the others."""
    failures = []
    for name, download in downloads.items():
        if (target := folder / name).exists():
            continue
        log.info("Fetching %s", name)
        try:
            content = download.convert(*map(_read, download.urls))
        except (OSError, HTTPException, KeyError, ValueError, tarfile.TarError) as error:
            failures.append(f"  {name} from {download.urls[0]}: {error}")
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_suffix(".partial")
        partial.write_bytes(content)
        partial.replace(target)
    if failures:
        raise UnavailableError("\n".join(["could not fetch these; check the network and run this again:", *failures]))


def _read(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        return bytes(response.read())
