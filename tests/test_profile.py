import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from esgscore import InvalidInputError
from esgscore.profile import Answer, Layout, Profiler, Sentence, company_pattern
from processes import ROOT
from samples import shares

REPORT = "🌍 Norvale Steel will close its last coal furnace by 2030.\r\n\r\nThe committee met four times."
NEWS = "NORVALE  STEEL was fined for leaking acid into the river. Rivals such as Norvale Steelworks were not."


def test_shares_are_weighted_by_words():
    layout = Layout({"topics": ["energy", "adaptation"], "sentiment": ["risk", "opportunity"], "esg": ["pay"]})
    profiler = Profiler(layout)
    for words, chances, numeric, language in [
        (3, [1, 0.5, 0.2, 0.8, 0], False, ""),
        (1, [0, 0.5, 1, 0, 1], False, ""),
        (7, [1, 1, 1, 0, 1], True, ""),
        (9, [1, 1, 1, 0, 1], False, "de"),
    ]:
        profiler.add(Sentence("", Answer(np.array(chances), np.array(chances) > 0.5, language), words, numeric))
    profile = profiler.profile()
    assert (profile.words, profile.numeric_words, dict(profile.unsupported_words)) == (4, 7, {"de": 9})
    assert shares(profile) == pytest.approx(
        {"energy": 0.75, "adaptation": 0.5, "risk": 0.4, "opportunity": 0.6, "pay": 0.25}
    )
    energy, adaptation = profile.topics
    assert (energy.risk_share, energy.adaptation_share, energy.mitigation_share) == pytest.approx((0.15, 0.375, 0))
    assert (profile.no_topic_share, adaptation.adaptation_share) == pytest.approx((0.125, 0.5))
    opportunity = profile.sentiments[0]
    assert (opportunity.opportunity_share, opportunity.risk_share) == pytest.approx((0.6, 0))


def test_one_profile_of_a_companys_report_and_news(client):
    documents = [REPORT, NEWS, REPORT, "2030 2040"]
    response = client.profile_documents(documents, company_names=["Norvale Steel"], quotes=1)
    report, news, _, numbers = response.results
    assert [NEWS[span.start : span.end] for span in news.company_mentions] == [NEWS[: NEWS.index(" Rivals")]]
    assert (response.overall.words, numbers.words) == (report.words + news.words, 0)
    pollution = next(share for share in response.overall.issues if share.label == "toxic_emissions_waste")
    [quote] = pollution.quotes
    assert (quote.document_index, quote.sentiment, quote.names_company) == (1, "risk", True)
    assert pollution.share >= pollution.company_share > pollution.share / 2 < pollution.risk_share
    for quote in (quote for share in response.overall.topics for quote in share.quotes):
        assert documents[quote.document_index][quote.span.start : quote.span.end].split() == quote.text.split()


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("SAP", "Maple sap rose.", False),
        ("SAP", "SAP's profit rose.", True),
        ("Orvalle S.A.", "At orvalle s.a., profit rose.", True),
        ("L'Orvalle", "Chez L’Orvalle", True),
        ("岳桐水泥", "今年岳桐水泥減碳", True),
        ("NVS", "今年NVS減碳", True),
        ("A+B (UK)", "AAB UK", False),
    ],
)
def test_a_companys_name(name, text, found):
    assert bool(company_pattern([name]).search(text)) == found


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        ([], {}, "documents is empty"),
        (["Rain.", " "], {}, r"documents\[1] is blank"),
        (["Rain."], {"company_names": [""]}, r"company_names\[0] is blank"),
        (["Rain."], {"quotes": 21}, "give 0 to 20"),
        (["Rain.", "rain " * 200_000], {}, r"documents\[1] brings .*max_tokens"),
        (["Rain. Hail. Snow."] * 100, {}, "lower quotes"),
    ],
)
def test_refusals(client, documents, options, message):
    with pytest.raises(InvalidInputError, match=message):
        client.profile_documents(documents, **options)


@pytest.mark.skipif(not shutil.which("pbjs"), reason="needs protobufjs-cli and @grpc/grpc-js, from npm")
def test_a_client_generated_in_javascript_gets_the_same_profile(server, client, tmp_path):
    proto, stubs = ROOT / "protos/esgscore/v1/scoring.proto", tmp_path / "scoring.js"
    subprocess.run(["pbjs", "--target=static-module", "--wrap=commonjs", "--out", stubs, proto], check=True)
    modules = str(Path(shutil.which("pbjs")).parent.parent)
    printed = subprocess.check_output(
        ["node", ROOT / "tests/profile_client.js", stubs, server.target, "Norvale Steel", REPORT, NEWS],
        env=os.environ | {"NODE_PATH": modules},
    )
    theirs = json.loads(printed)["overall"]
    ours = client.profile_documents([REPORT, NEWS], company_names=["Norvale Steel"]).overall
    assert {share["label"]: share["share"] for share in theirs["issues"]} == pytest.approx(
        {share.label: share.share for share in ours.issues}, abs=1e-4
    )
    assert theirs["companyShare"] == pytest.approx(ours.company_share)
    assert theirs["issues"][0]["quotes"][0]["text"] == ours.issues[0].quotes[0].text
