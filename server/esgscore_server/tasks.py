"""The five tasks, declared once for training, export, evaluation and serving."""

from dataclasses import dataclass

PILLARS = {
    "environmental": (
        "carbon_emissions", "product_carbon_footprint", "financing_environmental_impact",
        "climate_change_vulnerability", "water_stress", "biodiversity_land_use", "raw_material_sourcing",
        "toxic_emissions_waste", "packaging_material_waste", "electronic_waste",
        "opportunities_in_clean_tech", "opportunities_in_green_building",
        "opportunities_in_renewable_energy",
    ),
    "social": (
        "labor_management", "health_safety", "human_capital_development", "supply_chain_labor_standards",
        "product_safety_quality", "chemical_safety", "consumer_financial_protection",
        "privacy_data_security", "responsible_investment", "health_demographic_risk",
        "controversial_sourcing", "community_relations", "access_to_communications", "access_to_finance",
        "access_to_health_care", "opportunities_in_nutrition_health",
    ),
    "governance": (
        "board", "pay", "ownership_control", "accounting", "business_ethics", "tax_transparency",
    ),
}  # fmt: skip

_TOPICS = (
    "adaptation", "agriculture", "coastal", "disaster_risk", "economic", "energy", "environment", "equity",
    "health", "industry", "land_use", "mitigation", "strategy", "transport", "waste", "water",
)  # fmt: skip


@dataclass(frozen=True)
class Task:
    name: str
    labels: tuple[str, ...]
    multi_label: bool
    # Whether a text is judged against a query: a passage against a theme, or evidence against a claim.
    # The responses of such tasks have a field per label, so a bundle cannot bring its own labels.
    has_query: bool = False
    # The label that means "nothing to report": a long text is decided by the window least like it.
    background: str | None = None


RELEVANCE = Task("relevance", ("relevant",), multi_label=True, has_query=True, background="irrelevant")
TOPICS = Task("topics", _TOPICS, multi_label=True)
SENTIMENT = Task("sentiment", ("risk", "neutral", "opportunity"), multi_label=False, background="neutral")
ESG = Task("esg", tuple(issue for issues in PILLARS.values() for issue in issues), multi_label=True)
CLAIMS = Task(
    "claims",
    ("supports", "refutes", "not_enough_info"),
    multi_label=False,
    has_query=True,
    background="not_enough_info",
)

TASKS = {task.name: task for task in (RELEVANCE, TOPICS, SENTIMENT, ESG, CLAIMS)}
