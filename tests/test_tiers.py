"""The fast and balanced tiers."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cases import BAD_NEWS, ISSUE_CASES, TOPIC_CASES, TRANSLATED_ISSUE_CASES
from esgscore import Claim, Client, ModelError
from esgscore_server.bundle import SHIPPED
from esgscore_server.tasks import ESG, TOPICS
from processes import EXAMPLE, Server, calling, esgscore, failure, offline, table
from samples import FILLER, GERMAN, SENTENCES, by_label, mixtures, selected

TEXTS = [*SENTENCES, *TOPIC_CASES.values(), *ISSUE_CASES.values(), *mixtures(12)]
THEMES = ["wind power", "storms", "public transport", "green finance", "water"]


def _facets(client, texts, tier):
    """Per text and task: the model that answered, and its scores."""
    both = zip(client.classify_sentences(texts, tier=tier), client.identify_esg_issues(texts, tier=tier), strict=True)
    return [
        (model.id, list(scores))
        for s, e in both
        for model, scores in ((s.topic_model, s.topics), (s.sentiment_model, s.sentiments), (e.model, e.issues))
    ]


def _pairs(client, themes, texts, tier):
    return {
        (theme, texts[match.passage_index]): ((match.model.id or result.model.id), match.probability, match.relevant)
        for theme, result in zip(themes, client.score_relevance(themes, texts, tier=tier), strict=True)
        for match in result.matches
    }


def test_students_answer_where_there_is_one(client):
    students = {model.task: model.model.id for model in client.info().students}
    assert set(students) == {"relevance", "topics", "sentiment", "esg"}
    assert [name for name, _ in _facets(client, SENTENCES[:1], "fast")] == [
        students[t] for t in ("topics", "sentiment", "esg")
    ]
    assert client.score_relevance(THEMES, SENTENCES, tier="fast")[0].model.id == students["relevance"]
    assert [m.id for m in client.profile_documents(SENTENCES, tier="fast").models] == [
        students[t] for t in ("topics", "sentiment", "esg")
    ]
    claims = [Claim(text="Homes were lost.", evidence=SENTENCES[:2])]
    assert (
        client.check_claims(claims, tier="fast")
        == client.check_claims(claims, tier="balanced")
        == client.check_claims(claims)
    )


def test_the_student_knows_the_labels_in_every_language(client):
    topics = client.classify_sentences([TOPIC_CASES[topic] for topic in TOPICS.labels], tier="fast")
    assert [t for t, result in zip(TOPICS.labels, topics, strict=True) if t not in selected(result.topics)] == []
    for texts in ([ISSUE_CASES[issue] for issue in ESG.labels], *TRANSLATED_ISSUE_CASES.values()):
        found = zip(ESG.labels, client.identify_esg_issues(texts, tier="fast"), strict=True)
        assert sum(issue in selected(result.issues) for issue, result in found) >= 31
    fast, balanced = (client.classify_sentences(BAD_NEWS, tier=tier) for tier in ("fast", "balanced"))
    assert sum(result.sentiments[0].label != "risk" for result in fast) <= 1  # its card names the kind
    assert {result.sentiments[0].label for result in balanced} == {"risk"}


def test_a_language_that_only_the_adapter_model_knows_goes_to_it(client):
    texts = [SENTENCES[0], "董事會批准新的減碳目標，承諾十年內將排放量減半", GERMAN]
    english, chinese, german = client.identify_esg_issues(texts, tier="fast")
    assert (english.model.id, german.model.id, german.unsupported_language) == ("esg-student", "esg-student", "de")
    assert [chinese] == client.identify_esg_issues(texts[1:2])
    assert selected(chinese.issues)


def test_small_calls_answered_together_each_get_their_own_answer_or_error(client):
    expected = client.classify_sentences(TEXTS, tier="fast")
    with ThreadPoolExecutor(12) as pool:
        refused = pool.submit(client.classify_sentences, TEXTS[:1], tier="fast", language="French")
        parts = pool.map(lambda at: client.classify_sentences(TEXTS[at : at + 2], tier="fast"), range(0, len(TEXTS), 2))
        for result, batched in zip((result for part in parts for result in part), expected, strict=True):
            assert by_label(result.topics) == pytest.approx(by_label(batched.topics), abs=0.001)
    assert "two-letter code" in str(refused.exception())


def test_the_student_keeps_the_rules(client):
    german, long = client.classify_sentences([GERMAN, FILLER * 60 + SENTENCES[1]], tier="fast")
    assert (german.unsupported_language, selected(german.topics)) == ("de", set())
    assert (long.sentiments[0].label, long.sentiments[0].span.start > 1000) == ("risk", True)
    alone = [facet for text in TEXTS for facet in _facets(client, [text], "fast")]
    for (_, one), (_, batched) in zip(alone, _facets(client, TEXTS, "fast"), strict=True):
        assert by_label(one) == pytest.approx(by_label(batched), abs=0.001)


def test_each_balanced_answer_is_that_of_the_model_it_names(client):
    fast, balanced, accurate = (_facets(client, TEXTS, tier) for tier in ("fast", "balanced", "accurate"))
    for (name, scores), *sides in zip(balanced, fast, accurate, strict=True):
        assert by_label(scores) == pytest.approx(by_label(dict(sides)[name]), abs=0.001)
        assert selected(scores) == selected(dict(sides)[name])
    assert len({name for name, _ in balanced}) == 6

    fast, balanced, accurate = (_pairs(client, THEMES, TEXTS, tier) for tier in ("fast", "balanced", "accurate"))
    for pair, answer in balanced.items():
        assert answer == pytest.approx(fast[pair] if answer[0] == fast[pair][0] else accurate[pair], abs=0.001)
    assert len({name for name, *_ in balanced.values()}) == 2


def test_balanced_answers_do_not_depend_on_load_or_company(client):
    idle, pairs = _facets(client, TEXTS, "balanced"), _pairs(client, THEMES, TEXTS, "balanced")
    with calling(lambda: client.identify_esg_issues(mixtures(10)), 2):
        loaded = [facet for at in range(0, len(TEXTS), 9) for facet in _facets(client, TEXTS[at : at + 9], "balanced")]
        fewer = _pairs(client, THEMES[:1], TEXTS[::2], "balanced")
    assert [name for name, _ in loaded] == [name for name, _ in idle]
    for (_, one), (_, other) in zip(idle, loaded, strict=True):
        assert by_label(one) == pytest.approx(by_label(other), abs=0.001)
    assert all(answer == pytest.approx(pairs[pair], abs=0.001) for pair, answer in fewer.items())


def test_the_fast_tier_needs_no_download_and_no_cache(tmp_path):
    closed = offline(tmp_path) | {"ESGSCORE_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    done = esgscore("score", EXAMPLE, "--tier=fast", "-o", tmp_path / "scores.csv", **closed)
    assert done.returncode == 0, done.stderr
    assert all(row["models"].count("-student@") == 3 for row in table(tmp_path / "scores.csv"))
    assert not (tmp_path / "cache").exists()
    with Server(tmp_path, "--preload=students", **closed) as server, Client(server.target) as client:
        assert "energy" in selected(client.classify_sentences(SENTENCES, tier="fast")[0].topics)
        with pytest.raises(ModelError, match="cannot download"):
            client.classify_sentences(SENTENCES)


def test_an_adapter_model_loads_on_first_need(server, client):
    with Client(tier="fast") as lazy:
        served = lazy.identify_esg_issues(TEXTS, tier="balanced")
    expected = client.identify_esg_issues(TEXTS, tier="balanced")
    assert [result.model for result in served] == [result.model for result in expected]
    assert np.allclose(*([r.issues[0].probability for r in side] for side in (served, expected)), atol=0.001)


def test_each_row_of_a_balanced_job_names_its_models(server, tmp_path):
    esgscore("score", EXAMPLE, "--tier=balanced", "--target", server.target, "-o", tmp_path / "scores.csv")
    named = [row["models"].split() for row in table(tmp_path / "scores.csv")]
    assert {len(models) for models in named} == {3}
    assert len({model for models in named for model in models}) > 3


def test_a_shipped_student_does_not_answer_for_a_users_model(server, tmp_path):
    shutil.copytree(SHIPPED / "topics", tmp_path / "topics")
    with Client(models=tmp_path, tasks=["topics", "sentiment"], tier="fast") as client:
        [result] = client.classify_sentences(SENTENCES[:1])
    assert (result.topic_model.id, result.sentiment_model.id) == ("topics-lora", "sentiment-student")

    manifest = tmp_path / "topics/manifest.json"
    manifest.write_text(manifest.read_text().replace('"waste"', '"litter"'))
    shutil.copytree(SHIPPED / "student", tmp_path / "student")
    assert "has other labels than topics-lora" in failure("serve", "--models", tmp_path)
