import gzip
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import cases
from esgscore import UnavailableError
from esgscore_server.bundle import find_bundles
from esgscore_server.tasks import TASKS
from esgscore_training.fetch import DOWNLOADS, fetch_all
from esgscore_training.recipe import SHIPPED_RECIPES, read_recipe
from esgscore_training.sources import SOURCES, ndc, own
from esgscore_training.splits import LeakGuard, bucket, country_key, split_of, text_key

RESERVED = "ASM"  # a country code in bucket 0


def _claim_in(split):
    return next(claim for n in range(99) if split_of(text_key(claim := f"The sea rose in {1900 + n}.")) == split)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return path


def test_the_split_rule():
    assert bucket("abc") == 0xBA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD % 10
    by_bucket = {bucket(str(key)): split_of(str(key)) for key in range(200)}
    assert by_bucket == {0: None, 1: "test", 2: "dev"} | dict.fromkeys(range(3, 10), "train")
    assert [country_key(code) for code in ("GBR", "FRA", "NOR")] == ["EUU", "EUU", "NOR"]
    assert text_key(" CO₂ is UP, 3.5%!") == "co is up 3 5"


def test_sdg_links_read_targets_as_text_and_cells_as_html(tmp_path):
    write(tmp_path / "sdg_targets/en/global_goals.yml", "17-title: Partnership\n17-short: P\n")
    write(tmp_path / "sdg_targets/en/global_targets.yml", "17-1-title: Taxes\n17-10-title: Trade\n")
    rows = ["KEN,17.10 ,<p>Open&nbsp;<b>ports</b></p>", "KEN,17.1,Raise levies", f"{RESERVED},17.1,Reserved"]
    write(tmp_path / "ndc_sdg/linkages.csv", "\n".join(["\ufeffiso,target,ndc_text", *rows]))
    assert [(e.query, e.text, e.labels) for e in SOURCES["sdg_pairs"].load(tmp_path)] == [
        ("Trade", "Open ports", ("relevant",)),
        ("Taxes", "Open ports", ()),
        ("Taxes", "Raise levies", ("relevant",)),
        ("Trade", "Raise levies", ()),
    ]


def test_sectors_keep_namibia_and_strip_labels(tmp_path):
    row = {"CountryCode": "NA", "Sector": "Water ", "SubSector": "Dams", "SectorSubSectorType": "Adaptation  "}
    row |= {"QuestionCode": "A_Sc_Tar", "ResponseText": "Build four new dams upstream"}
    rows = [row, row | {"CountryCode": "DE"}, row | {"ResponseText": "Too short"}, row | {"QuestionCode": "Cost"}]
    (tmp_path / "ndc_sectors").mkdir()
    pd.DataFrame(rows).to_excel(tmp_path / "ndc_sectors/CW_NDC_Content_26062018.xlsx", sheet_name="WB")
    examples = SOURCES["ndc_sectors"].load(tmp_path)
    assert [(e.group, e.labels) for e in examples] == [(key, ("water", "adaptation")) for key in ("NAM", "EUU")]


@pytest.fixture
def claims_folder(tmp_path):
    rows = []
    for number, split in enumerate(["train", "dev", "test", None]):
        claim = _claim_in(split)
        evidence = {
            claim: "SUPPORTS",
            claim.replace("rose", "did not rise"): "REFUTES",
            "Cats purr.": "NOT_ENOUGH_INFO",
        }
        found = [{"evidence": text, "evidence_label": label, "article": "Sea"} for text, label in evidence.items()]
        rows.append(json.dumps({"claim_id": str(number), "claim": claim, "evidences": found}))
    write(tmp_path / "data/climate_fever/climate-fever.jsonl", "\n".join(rows))
    return tmp_path / "data"


def test_data_list_drops_the_reserved_bucket_and_names_what_is_missing(claims_folder, run_command):
    lines = {line.split()[0]: line for line in run_command("data", "list", "--data", claims_folder).splitlines()}
    assert lines["climate_fever"].split()[3:6] == ["3", "3", "3"]
    assert "not in the folder" in lines["ml_esg"]
    assert "esgscore data fetch" in run_command("train", "topics", "-o", "unused", "--data", claims_folder, fails=True)


def test_evaluate_scores_a_shipped_model(claims_folder, run_command, monkeypatch):
    monkeypatch.delenv("ESGSCORE_CACHE")
    report = run_command("evaluate", "climate-fever", "--data", claims_folder)
    assert "climate-fever pairs, macro-F1 1.000 1.000 to 1.000" in " ".join(report.split())


def test_fetch_converts_what_it_gets_and_names_what_it_does_not(tmp_path):
    upstream = tmp_path / "upstream"
    for name in ("KEN-indc-EN.html", f"{RESERVED}-indc-EN.html", "old/KEN-old-EN.html"):
        write(upstream / "repo" / name, "<p>Kenya’s plan</p>")
    with tarfile.open(upstream / "pages", "w:gz") as archive:
        archive.add(upstream / "repo", "ndc-commit")
    (upstream / "abstracts").write_bytes(gzip.compress(b'{"abstract": ["Seas rise.", 0]}'))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=upstream))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    files = {
        "ndc_sdg/linkages.csv": "absent",
        "ndc_html.tar.xz": "pages",
        "climate_abstracts/openalex.jsonl.gz": "abstracts",
    }
    base = f"http://127.0.0.1:{server.server_port}"
    downloads = {name: DOWNLOADS[name]._replace(urls=[f"{base}/{path}"]) for name, path in files.items()}

    with pytest.raises(UnavailableError, match=r"linkages\.csv .*404"):
        fetch_all(tmp_path / "data", downloads)
    server.shutdown()
    assert [(page.name, page.paragraphs[0].text) for page in ndc.pages(tmp_path / "data")] == [
        ("KEN-indc-EN.html", "Kenya’s plan")
    ]
    assert pd.read_json(tmp_path / "data/climate_abstracts/openalex.jsonl.gz", lines=True).abstract.tolist() == [
        "Seas rise."
    ]
    assert not (tmp_path / "data/ndc_sdg").exists()
    assert not any("ml_esg" in name for name in DOWNLOADS)


def test_shipped_models_and_recipes_use_only_data_that_may_ship():
    recipes = [read_recipe(str(path)) for path in SHIPPED_RECIPES.glob("*.toml")]
    assert {SOURCES[name].use for recipe in recipes for name in (*recipe.train, *recipe.dev)} == {"ship"}
    for bundle in find_bundles():
        assert [source.name for source in bundle.manifest.sources] == list(read_recipe(bundle.manifest.task).train)


def test_the_projects_own_labels_are_valid_and_hold_no_test_case():
    tasks = {"topics": "topics", "issues": "esg", "sentiment": "sentiment", "stance": "claims"}
    translated = [text for texts in cases.TRANSLATED_ISSUE_CASES.values() for text in texts]
    guard = LeakGuard([*cases.TOPIC_CASES.values(), *cases.ISSUE_CASES.values(), *cases.BAD_NEWS, *translated])
    for path in own.TEXTS.glob("*/*.tsv"):
        for row in own.rows(path):
            assert None not in (*row, *row.values()), path
            assert not guard.leaks(row.get("text", "")), row
            for column in tasks.keys() & row.keys():
                assert set(row[column].split(",")) <= {"", *TASKS[tasks[column]].labels}, path
