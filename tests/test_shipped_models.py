"""What the shipped models must get right."""

import re
import textwrap

import pytest

from cases import BAD_NEWS, FELL, ISSUE_CASES, ROSE, TOPIC_CASES, TRANSLATED_ISSUE_CASES
from esgscore import Claim, Verdict
from esgscore_server.bundle import SHIPPED
from esgscore_server.tasks import ESG, TOPICS
from samples import FILLER, SENTENCES, selected


def as_a_pdf_breaks_it(text):
    """Short lines, and the longest word split by a hyphen."""
    word = max(re.findall(r"\w+", text), key=len)
    return textwrap.fill(text, 30).replace(word, f"{word[: len(word) // 2]}-\n{word[len(word) // 2 :]}")


def at_the_end_of_a_long_text(text):
    return FILLER * 30 + text


in_every_style = pytest.mark.parametrize("style", [str, str.upper, as_a_pdf_breaks_it, at_the_end_of_a_long_text])


def test_they_fit_in_the_package():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 40e6


@in_every_style
def test_each_topic(client, style):
    results = client.classify_sentences([style(TOPIC_CASES[topic]) for topic in TOPICS.labels], facets=["topic"])
    assert [t for t, result in zip(TOPICS.labels, results, strict=True) if t not in selected(result.topics)] == []


def _missed_issues(client, texts):
    results = client.identify_esg_issues(texts)
    return [issue for issue, result in zip(ESG.labels, results, strict=True) if issue not in selected(result.issues)]


@in_every_style
def test_each_issue(client, style):
    assert _missed_issues(client, [style(ISSUE_CASES[issue]) for issue in ESG.labels]) == []


@pytest.mark.parametrize("language", TRANSLATED_ISSUE_CASES)
def test_each_issue_in_other_languages(client, language):
    assert _missed_issues(client, TRANSLATED_ISSUE_CASES[language]) == []


def test_topics_and_sentiment_in_other_languages(client):
    french, spanish = client.classify_sentences(SENTENCES[4:6])
    assert ("disaster_risk" in selected(french.topics), selected(french.sentiments)) == (True, {"risk"})
    assert "transport" in selected(spanish.topics)


def _tones(client, texts):
    return [result.sentiments[0].label for result in client.classify_sentences(texts, facets=["sentiment"])]


@in_every_style
def test_bad_news_is_risk_and_gets_its_issue(client, style):
    texts = list(map(style, BAD_NEWS))
    assert _tones(client, texts) == ["risk"] * len(texts)
    assert [result.issues[0].label for result in client.identify_esg_issues(texts)] == list(BAD_NEWS.values())


def test_good_news_and_plain_fact(client):
    good = ["Cheap solar power opens a large new market for our business.", "Restored wetlands brought the fish back."]
    plain = ["The inventory follows the 2006 guidelines.", "The risk committee reviews climate matters twice a year."]
    assert _tones(client, [*good, *plain]) == ["opportunity"] * 2 + ["neutral"] * 2


def test_negation_changes_the_tone(client):
    harms = ["The terminal had {} oil spills last year.", "Inspectors found {} safety violations at the smelter."]
    assert _tones(client, [harm.format("several") for harm in harms]) == ["risk"] * 2
    assert "risk" not in _tones(client, [harm.format("no") for harm in harms])
    gain = "The new turbines {} the savings that we had hoped for."
    assert _tones(client, [gain.format("delivered"), gain.format("did not deliver")]) == ["opportunity", "risk"]


def test_off_topic_text_selects_nothing(client):
    texts = ["The striker scored twice in the second half.", "Whisk the eggs, then fold in the sugar.", "See page 12."]
    assert not [topic for result in client.classify_sentences(texts) for topic in selected(result.topics)]
    assert not [issue for result in client.identify_esg_issues(texts) for issue in selected(result.issues)]


@in_every_style
def test_relevance_finds_a_theme_and_not_an_absent_one(client, style):
    themes = {
        "renewable electricity": "energy",
        "Does the plan address infectious disease?": "health",
        "Protection des côtes": "coastal",
        "beekeeping; public transport": "transport",
        "A project to build a sorting plant that diverts municipal refuse from landfill.": "waste",
    }
    passages = [style(TOPIC_CASES[topic]) for topic in TOPICS.labels]
    *found, absent = client.score_relevance([*themes, "opera ticket prices"], passages)
    best = [(TOPICS.labels[result.matches[0].passage_index], result.matches[0].relevant) for result in found]
    assert best == [(topic, True) for topic in themes.values()]
    assert not any(match.relevant for match in absent.matches)


@pytest.mark.parametrize(
    ("claim", "evidence", "verdict"),
    [
        ("The airline cut its emissions in 2024.", [FELL], "SUPPORTS"),
        ("The airline did not cut its emissions in 2024.", [FELL], "REFUTES"),
        ("The airline's emissions grew in 2024.", [FELL], "REFUTES"),
        ("The airline's emissions fell by 45% in 2024.", [FELL], "REFUTES"),
        ("The airline cut its emissions in 2024.", [FELL, ROSE], "DISPUTED"),
        ("The airline cut its emissions in 2024.", list(TOPIC_CASES.values())[:5], "NOT_ENOUGH_INFO"),
    ],
)
def test_claims(client, claim, evidence, verdict):
    [result] = client.check_claims([Claim(text=claim, evidence=evidence)])
    assert Verdict.Name(result.verdict) == f"VERDICT_{verdict}"


def test_a_pledge_does_not_support_an_achievement(client):
    claim = Claim(text="The port has reached net zero.", evidence=["The port has pledged to reach net zero by 2040."])
    assert client.check_claims([claim])[0].verdict != Verdict.VERDICT_SUPPORTS


def test_relevance_answers_questions_about_a_company_report(client):
    questions = {
        "Does the company disclose how exposed its sites are to extreme weather?": "climate_change_vulnerability",
        "How are top managers rewarded?": "pay",
        "Are there human rights abuses in the supply chain?": "supply_chain_labor_standards",
    }
    results = client.score_relevance(list(questions), list(ISSUE_CASES.values()), top_k=1)
    assert [list(ISSUE_CASES)[result.matches[0].passage_index] for result in results] == list(questions.values())


def test_much_unrelated_evidence_leaves_a_verdict_alone(client):
    unrelated = [*ISSUE_CASES.values(), *TOPIC_CASES.values()][1:]
    claims = [
        Claim(text="The airline cut its emissions in 2024.", evidence=[*unrelated, *own])
        for own in ([], [FELL], [ROSE])
    ]
    verdicts = [Verdict.Name(result.verdict) for result in client.check_claims(claims, top_k=1)]
    assert verdicts == ["VERDICT_NOT_ENOUGH_INFO", "VERDICT_SUPPORTS", "VERDICT_REFUTES"]
