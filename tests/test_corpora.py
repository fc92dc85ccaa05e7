import json
import shutil

import pytest

from cases import FELL, ROSE, TOPIC_CASES
from esgscore import (
    Claim,
    Client,
    Inputs,
    InvalidInputError,
    ModelError,
    StoredCorpus,
    Verdict,
    check_files,
    find_evidence,
)
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.corpus import Corpus
from processes import ROOT, Server, esgscore, failure, table
from samples import FILLER, GERMAN

LONG = FILLER * 20 + "Tidal turbines will be anchored in the strait."
CUT = "The airline cut its emissions in 2024."
TEXTS = {"AAA": [*TOPIC_CASES.values(), LONG, GERMAN, FELL], "BBB": [TOPIC_CASES["energy"], ROSE]}


@pytest.fixture(scope="module")
def folder(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    for country, texts in TEXTS.items():
        (folder / f"{country}.md").write_text("\n\n".join(["# Plan", *texts]))
    done = esgscore("index", folder, "--name-pattern={country}", "-o", folder / "plans")
    assert (done.returncode, done.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def holder(folder):
    with Server(folder, "--corpus", folder / "plans") as running, Client(running.target) as client:
        client.target = running.target
        yield client


def test_a_corpus_answers_as_its_passages_would(holder):
    passages, themes = (
        list(dict.fromkeys(TEXTS["AAA"] + TEXTS["BBB"])),
        ["tidal power", "forests", FILLER * 9 + "buses"],
    )
    stored, sent = holder.score_relevance(themes, corpus="plans", top_k=99), holder.score_relevance(themes, passages)
    for ours, theirs in zip(stored, sent, strict=True):
        assert [m.probability for m in ours.matches] == pytest.approx([m.probability for m in theirs.matches], abs=1e-4)
        assert [(m.passage.text, m.span, m.relevant, m.unsupported_language) for m in ours.matches] == [
            (passages[m.passage_index], m.span, m.relevant, m.unsupported_language) for m in theirs.matches
        ]
    [default] = holder.score_relevance(["forests"], corpus="plans")
    assert [m.passage for m in default.matches] == [m.passage for m in stored[1].matches[:10]]
    source = default.matches[0].passage
    assert (source.document[-6:], source.headings, dict(source.columns)) == ("AAA.md", ["Plan"], {"country": "AAA"})
    assert list(holder.info().corpora) == [pb.CorpusInfo(name="plans", documents=2, passages=21, columns=["country"])]


@pytest.mark.parametrize(
    ("filters", "countries"),
    [
        ({"Country": "bbb"}, ["BBB", "BBB"]),
        ({"document": "BBB.md"}, ["BBB", "BBB"]),
        ({"country": ["AAA", "BBB"], "document": "BBB.md"}, ["BBB", "BBB"]),
    ],
)
def test_filters(holder, filters, countries):
    [result] = holder.score_relevance(["geothermal power"], corpus="plans", filters=filters)
    assert [match.passage.columns["country"] for match in result.matches] == countries


def test_claims_against_a_corpus(holder):
    results = [
        holder.check_claims([Claim(text=CUT)], corpus="plans", filters=filters, top_k=1)[0]
        for filters in ({"country": "AAA"}, {"country": "BBB"}, None)
    ]
    assert [Verdict.Name(result.verdict)[8:] for result in results] == ["SUPPORTS", "REFUTES", "DISPUTED"]
    assert [(e.passage.text, e.evidence_index) for result in results[:2] for e in result.evidence] == [
        (FELL, 18),
        (ROSE, 20),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": "secret"}, "no corpus of that name; choose from plans"),
        ({"corpus": "plans", "filters": {"secret": "a"}}, "choose from document, country"),
        ({"corpus": "plans", "filters": {"country": ["AAA", "secret"]}}, r"no passage has filters\[0].values\[1]"),
        ({"corpus": "plans", "filters": {"country": "AAA", "document": "BBB.md"}}, "passes all the filters"),
        ({"corpus": "plans", "filters": {"country": []}}, "is empty"),
        ({"corpus": "plans", "passages": ["Rain"]}, "either passages or a corpus"),
        ({"passages": ["Rain"], "filters": {"country": "AAA"}}, "filters need a corpus"),
    ],
)
def test_refusals(holder, options, message):
    with pytest.raises(InvalidInputError, match=message) as refusal:
        holder.score_relevance(["rain"], **options)
    assert "secret" not in str(refusal.value)


def test_files_and_their_corpus_give_the_same_jobs(holder, folder):
    places = Inputs([folder / "AAA.md"], name_pattern="{country}"), StoredCorpus("plans", {"country": "AAA"})
    found = [find_evidence(holder, where, themes=["malaria"]).themes[0].found for where in places]
    assert [quotation.passage for quotation in found[0]] == [quotation.passage for quotation in found[1]] != []
    assert [check_files(holder, where, claims=[CUT]).claims[0].verdict for where in places] == ["supports"] * 2


def test_the_commands_take_a_corpus(holder, folder, tmp_path):
    esgscore(
        "evidence", "--corpus", folder / "plans", "--where=country=BBB", "--theme=geothermal", "-o", tmp_path / "e.csv"
    )
    assert [(row["country"], row["text"]) for row in table(tmp_path / "e.csv")] == [("BBB", TOPIC_CASES["energy"])]
    assert f"DISPUTED: {CUT}" in esgscore("check", "--corpus=plans", "--target", holder.target, "--claim", CUT).stdout


def test_another_models_corpus_is_refused_until_it_is_renewed(server, tmp_path):
    """The fixture was written by format version 1, with a model that no longer ships."""
    old = shutil.copytree(ROOT / "tests/corpus-v1", tmp_path / "old")
    before = [Corpus(old).passage(index) for index in range(2)]
    assert f"renew it with `esgscore index {old} -o {old} --force`" in failure(
        "serve", "--port=0", "--metrics-port=0", "--task=relevance", "--corpus", old
    )
    assert "--force" in failure("index", old, "-o", old)
    assert esgscore("index", old, "-o", old, "--force").returncode == 0
    assert [Corpus(old).passage(index) for index in range(2)] == before
    with Client(corpora=[old], tasks=["relevance"]) as client:
        [result] = client.score_relevance(["sea defences"], corpus="old", filters={"country": "AAA"})
    assert result.matches[0].passage.text == TOPIC_CASES["coastal"]


def test_a_damaged_or_newer_corpus_is_refused_and_other_files_are_safe(folder, tmp_path):
    copy = shutil.copytree(folder / "plans", tmp_path / "copy")
    (copy / "vectors.f32").write_bytes((copy / "vectors.f32").read_bytes()[:-4])
    with pytest.raises(ModelError, match=r"damaged: vectors\.f32"):
        Corpus(copy)
    (copy / "corpus.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ModelError, match="format version 2"):
        Corpus(copy)
    assert "no part of a corpus" in failure("index", folder / "AAA.md", "-o", folder, "--force")
