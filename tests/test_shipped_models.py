"""What the shipped models must get right. None of these texts is in their training data."""

import pytest

from esgscore import Claim, Verdict
from esgscore_server.bundle import SHIPPED
from esgscore_server.tasks import ESG, TOPICS
from samples import SENTENCES, selected

TOPIC_CASES = {
    "adaptation": "We will make vulnerable communities more resilient to a changing climate.",
    "agriculture": "Farmers will be offered improved seed and better feed for their cattle.",
    "coastal": "Sea walls and restored dunes will protect the shoreline from rising seas.",
    "disaster_risk": "An early warning system for cyclones and floods will cover every province.",
    "economic": "The programme needs USD 3 billion in loans, grants and private investment.",
    "energy": "Geothermal plants will supply a third of the country's electricity.",
    "environment": "New protected areas will conserve endangered species and their habitats.",
    "equity": "Women, indigenous peoples and the poorest households must share fairly in the benefits.",
    "health": "Clinics will step up surveillance of malaria and cholera.",
    "industry": "Cement and steel producers will modernise their kilns and furnaces.",
    "land_use": "We will halt deforestation and replant two million hectares.",
    "mitigation": "Greenhouse gas emissions will fall 40% below the baseline by 2035.",
    "strategy": "An inter-ministerial council will draft the framework law and monitor its implementation.",
    "transport": "Freight will shift from trucks to rail, and cities will get rapid bus lanes.",
    "waste": "Open dumps will be closed, and household rubbish sorted for recycling.",
    "water": "New boreholes and reservoirs will secure the supply of drinking water.",
}
ISSUE_CASES = {
    "carbon_emissions": "The group cut its Scope 1 and 2 emissions by a fifth and aims for net zero.",
    "product_carbon_footprint": "Each pair of shoes now shows its life-cycle carbon footprint.",
    "financing_environmental_impact": "The bank will stop lending to new coal mines and issue green bonds.",
    "climate_change_vulnerability": "Half of our plants are exposed to worsening floods and heatwaves.",
    "water_stress": "The brewery draws its water from an aquifer that is running dry.",
    "biodiversity_land_use": "The quarry destroyed the habitat of several endangered birds.",
    "raw_material_sourcing": "All our palm oil is now traceable to certified plantations.",
    "toxic_emissions_waste": "The refinery was fined for leaking benzene into the river.",
    "packaging_material_waste": "The grocer replaced plastic wrappers with recyclable paper.",
    "electronic_waste": "Shops will take back old phones and laptops for refurbishing.",
    "opportunities_in_clean_tech": "The start-up raised funds to scale its green hydrogen electrolysers.",
    "opportunities_in_green_building": "Our new offices earned LEED Platinum certification.",
    "opportunities_in_renewable_energy": "The developer will build a 400 MW offshore wind farm.",
    "labor_management": "Warehouse staff went on strike over wages and layoffs.",
    "health_safety": "Two workers died when scaffolding collapsed at the site.",
    "human_capital_development": "Every employee gets forty hours of training and a career mentor.",
    "supply_chain_labor_standards": "Auditors found forced labour at three of the brand's suppliers.",
    "product_safety_quality": "The carmaker recalled 90,000 vehicles with faulty brakes.",
    "chemical_safety": "We are removing PFAS and phthalates from all our cosmetics.",
    "consumer_financial_protection": "The lender mis-sold insurance and charged customers hidden fees.",
    "privacy_data_security": "Hackers stole the personal data of four million customers.",
    "responsible_investment": "The asset manager launched an ESG fund that screens its holdings.",
    "health_demographic_risk": "An ageing population and rising obesity are driving up insurers' claims.",
    "controversial_sourcing": "The smelter bought tin from mines that fund armed groups.",
    "community_relations": "Indigenous villagers say they were never consulted about the pipeline.",
    "access_to_communications": "The operator is bringing affordable broadband to remote villages.",
    "access_to_finance": "Microloans reached a million people who had no bank account.",
    "access_to_health_care": "The drugmaker will sell insulin at cost in low-income countries.",
    "opportunities_in_nutrition_health": "The new cereal range has less sugar and more fibre.",
    "board": "Three independent directors joined the board, which now has a separate chair.",
    "pay": "The chief executive's bonus doubled although profits fell.",
    "ownership_control": "Dual-class shares give the founder a majority of the votes.",
    "accounting": "The auditor resigned after the company restated three years of accounts.",
    "business_ethics": "Managers paid bribes to officials to win contracts.",
    "tax_transparency": "The group shifted profits to tax havens and publishes no country-by-country report.",
}
BAD_NEWS = [
    ISSUE_CASES[issue]
    for issue in (
        "toxic_emissions_waste", "labor_management", "health_safety", "privacy_data_security", "business_ethics",
    )
]  # fmt: skip


def test_they_fit_in_the_package():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 40e6


@pytest.mark.parametrize("style", [str, str.upper, lambda text: text.replace(" ", "\n", 3)])
def test_each_topic(client, style):
    results = client.classify_sentences([style(TOPIC_CASES[topic]) for topic in TOPICS.labels])
    assert [t for t, result in zip(TOPICS.labels, results, strict=True) if t not in selected(result.topics)] == []


def test_each_issue(client):
    results = client.identify_esg_issues([ISSUE_CASES[issue] for issue in ESG.labels])
    assert [issue for issue, result in zip(ESG.labels, results, strict=True) if result.issues[0].label != issue] == []


def test_other_languages(client):
    french, spanish = client.classify_sentences(SENTENCES[4:6])
    assert ("disaster_risk" in selected(french.topics), selected(french.sentiments)) == (True, {"risk"})
    assert "transport" in selected(spanish.topics)
    breaches = [
        "Des pirates ont volé les données de nos clients.",
        "駭客竊取數百萬筆客戶個資",
        "黑客窃取了数百万客户的个人信息",
    ]
    assert {result.issues[0].label for result in client.identify_esg_issues(breaches)} == {"privacy_data_security"}


def test_sentiment(client):
    good = ["Cheap solar power opens a large new market for our business.", "Restored wetlands brought the fish back."]
    plain = ["The inventory follows the 2006 guidelines.", "The risk committee reviews climate matters twice a year."]
    tones = [result.sentiments[0].label for result in client.classify_sentences([*BAD_NEWS, *good, *plain])]
    assert tones == ["risk"] * 5 + ["opportunity"] * 2 + ["neutral"] * 2


def test_off_topic_text_selects_nothing(client):
    texts = ["The striker scored twice in the second half.", "Whisk the eggs, then fold in the sugar.", "See page 12."]
    assert not [topic for result in client.classify_sentences(texts) for topic in selected(result.topics)]
    assert not [issue for result in client.identify_esg_issues(texts) for issue in selected(result.issues)]


def test_relevance_finds_a_theme_and_not_an_absent_one(client):
    themes = {
        "renewable electricity": "energy",
        "Does the plan address infectious disease?": "health",
        "Protection des côtes": "coastal",
        "A project to build a sorting plant that diverts municipal refuse from landfill.": "waste",
    }
    passages = [TOPIC_CASES[topic] for topic in TOPICS.labels]
    *found, absent = client.score_relevance([*themes, "opera ticket prices"], passages)
    best = [(TOPICS.labels[result.matches[0].passage_index], result.matches[0].relevant) for result in found]
    assert best == [(topic, True) for topic in themes.values()]
    assert not any(match.relevant for match in absent.matches)


FELL = "The airline's emissions fell by 12% in 2024."
ROSE = "The airline's emissions rose sharply in 2024."


@pytest.mark.parametrize(
    ("claim", "evidence", "verdict"),
    [
        ("The airline cut its emissions in 2024.", [FELL], "SUPPORTS"),
        ("The airline did not cut its emissions in 2024.", [FELL], "REFUTES"),
        ("The airline's emissions grew in 2024.", [FELL], "REFUTES"),
        ("The airline's emissions fell by 45% in 2024.", [FELL], "REFUTES"),
        ("The airline cut its emissions in 2024.", [FELL, ROSE], "DISPUTED"),
        ("The airline cut its emissions in 2024.", list(TOPIC_CASES.values())[:5], "NOT_ENOUGH_INFO"),
        ("The airline cut its emissions in 2024.", [*ISSUE_CASES.values(), FELL], "SUPPORTS"),
    ],
)
def test_claims(client, claim, evidence, verdict):
    [result] = client.check_claims([Claim(text=claim, evidence=evidence)])
    assert Verdict.Name(result.verdict) == f"VERDICT_{verdict}"


def test_a_pledge_does_not_support_an_achievement(client):
    claim = Claim(text="The port has reached net zero.", evidence=["The port has pledged to reach net zero by 2040."])
    assert client.check_claims([claim])[0].verdict != Verdict.VERDICT_SUPPORTS
