"""Public sets of company news and reports, labelled with ESG issues or sentiment."""

import json
from collections.abc import Iterator
from pathlib import Path

from esgscore_server.tasks import ESG, SENTIMENT
from esgscore_training.examples import Example, label_name
from esgscore_training.sources.files import json_lines, table
from esgscore_training.splits import Split, split_of, text_key

# The ESG paper's Table 6. Codes that it maps to nothing are absent.
_DYNAMIC_ESG_ISSUES = {
    "E01": "carbon_emissions", "E02": "product_carbon_footprint", "E03": "financing_environmental_impact",
    "E04": "climate_change_vulnerability", "E05": "water_stress", "E06": "raw_material_sourcing",
    "E07": "biodiversity_land_use", "E08": "toxic_emissions_waste", "E09": "electronic_waste",
    "E10": "packaging_material_waste", "E11": "opportunities_in_renewable_energy",
    "E12": "opportunities_in_clean_tech", "E13": "opportunities_in_green_building",
    "S01": "labor_management", "S02": "health_safety", "S03": "human_capital_development",
    "S04": "supply_chain_labor_standards", "S05": "community_relations", "S06": "chemical_safety",
    "S07": "privacy_data_security", "S08": "responsible_investment", "S09": "product_safety_quality",
    "S10": "consumer_financial_protection", "S11": "access_to_health_care", "S12": "product_safety_quality",
    "S13": "product_safety_quality", "S14": "supply_chain_labor_standards", "S15": "controversial_sourcing",
    "S16": "community_relations", "S17": "access_to_communications", "S18": "access_to_finance",
    "S19": "access_to_health_care", "S20": "opportunities_in_nutrition_health",
    "G01": "board", "G02": "pay", "G03": "ownership_control", "G04": "accounting", "G09": "business_ethics",
    "G10": "tax_transparency",
}  # fmt: skip

# Only the labels that mean one issue, or none. "Employees", for one, spans three.
_CHINESE_REPORT_ISSUES = {
    "无关文本": (), "公益和志愿服务": ("community_relations",), "产品质量": ("product_safety_quality",),
    "废弃物管理": ("toxic_emissions_waste",), "环境处罚": ("toxic_emissions_waste",),
    "碳排放": ("carbon_emissions",), "数据安全": ("privacy_data_security",),
    "反贪污反洗钱": ("business_ethics",), "举报制度": ("business_ethics",), "反不正当竞争": ("business_ethics",),
    "水资源": ("water_stress",), "绿色金融": ("financing_environmental_impact",), "审计工作": ("accounting",),
    "生物多样性": ("biodiversity_land_use",), "土地利用": ("biodiversity_land_use",),
    "原材料": ("raw_material_sourcing",), "绿色建筑": ("opportunities_in_green_building",),
    "股东及债权人权益": ("ownership_control",), "税收透明度": ("tax_transparency",),
    "清洁技术": ("opportunities_in_clean_tech",), "化学品安全": ("chemical_safety",),
    "负责任投资": ("responsible_investment",),
}  # fmt: skip


def ml_esg(folder: Path) -> Iterator[Example]:
    """Nothing shipped trains on it, so every row outside dev is test."""
    for language in ("en", "fr"):
        for row in json.loads((folder / f"ml_esg/FinESG-2023_Train_{language.upper()}.json").read_bytes()):
            issue = label_name(row["ESG_label"])
            split = split_of(row["URL"])
            text = f"{row['news_title']}. {row['news_content']}"
            yield Example(text, (issue,), "test" if split == "train" else split, row["URL"], language=language)


def dynamic_esg(folder: Path) -> Iterator[Example]:
    files: dict[Split, str] = {"train": "Train", "dev": "Dev", "test": "Test-ans"}
    for split, name in files.items():
        for row in json.loads((folder / f"dynamic_esg/{name}.json").read_bytes()):
            issues = {_DYNAMIC_ESG_ISSUES.get(code) for code in row["ESG_Category"]}
            # The paper discards a headline with no issue in the shared set.
            if labels := tuple(issue for issue in ESG.labels if issue in issues):
                yield Example(row["News_Headline"], labels, split, row["URL"], language="zh")


def chinese_reports(folder: Path) -> Iterator[Example]:
    for row in table(folder / "zh_esg_sentences/esgdata.xlsx"):
        if row.sentences and row.label in _CHINESE_REPORT_ISSUES:
            labels = _CHINESE_REPORT_ISSUES[row.label]
            yield Example(row.sentences, labels, split_of(row.sentences), row.sentences, language="zh")


def climate_sentiment(folder: Path) -> Iterator[Example]:
    """Nothing shipped trains on it, so its training file is dev."""
    for name in ("train", "test"):
        for row in json_lines(folder / f"climate_sentiment/{name}.jsonl"):
            key = text_key(row["text"])
            split: Split | None = "test" if name == "test" else split_of(key) and "dev"
            yield Example(row["text"], (SENTIMENT.labels[row["label"]],), split, key)
