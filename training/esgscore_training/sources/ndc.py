"""National climate plans: their pages, the World Bank's sector passages and WRI's links to SDG targets."""

import random
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pycountry
import yaml

from esgscore.documents import Passage, decode, html_paragraphs
from esgscore_training.examples import Example
from esgscore_training.sources.files import table
from esgscore_training.splits import Split, bucket, country_key, split_of, text_key

SECTOR_TOPICS = {
    "Agriculture": "agriculture",
    "Coastal Zone": "coastal",
    "Disaster Risk Management (DRM)": "disaster_risk",
    "Energy": "energy",
    "Environment": "environment",
    "Health": "health",
    "Industries": "industry",
    "LULUCF/Forestry": "land_use",
    "Transport": "transport",
    "Waste": "waste",
    "Water": "water",
}
RESPONSES = ("adaptation", "mitigation")
RELEVANT = ("relevant",)

_QUESTIONS = {
    "A_Sc_ConAct", "A_Sc_UncAct", "A_Sc_Tar", "A_Sc_Pol",
    "M_SecGen3", "M_SecTar1", "M_SecPol2", "M_SecPol3", "M_SecAct1", "M_SecAct2",
}  # fmt: skip
_PAGE_NAME = re.compile(r"(?P<country>[A-Z]{3})[-_](?P<kind>\w+)-(?P<language>[A-Z]{2}).*\.html")


class Page(NamedTuple):
    name: str
    country: str
    language: str
    paragraphs: list[Passage]


@cache
def pages(folder: Path) -> list[Page]:
    found = []
    with tarfile.open(folder / "ndc_html.tar.xz") as archive:
        for member in archive:
            name = _PAGE_NAME.fullmatch(Path(member.name).name)
            if name and split_of(country := country_key(name["country"])) and (file := archive.extractfile(member)):
                language = name["language"].lower().replace("cn", "zh")
                found.append(Page(name[0], country, language, html_paragraphs(decode(file.read()))))
    return sorted(found, key=lambda page: page.name)


@cache
def _sector_rows(folder: Path) -> list[tuple[str, str, Any]]:
    """(country, passage, row) for each passage of five or more words that describes a measure."""
    rows = []
    for row in table(folder / "ndc_sectors/CW_NDC_Content_26062018.xlsx", sheet="WB"):
        if row.QuestionCode in _QUESTIONS and len(row.ResponseText.split()) >= 5:
            known = pycountry.countries.get(alpha_2=row.CountryCode)
            country = country_key(known.alpha_3 if known else {"EU": "EUU"}.get(row.CountryCode, row.CountryCode))
            if split_of(country):
                rows.append((country, " ".join(row.ResponseText.split()), row))
    return rows


def sectors(folder: Path) -> Iterator[Example]:
    """One example per row: a passage filed under two sectors appears twice."""
    for country, text, row in _sector_rows(folder):
        sector = [SECTOR_TOPICS[row.Sector]] if row.Sector in SECTOR_TOPICS else []
        judged = frozenset([*RESPONSES, *(SECTOR_TOPICS.values() if sector else ())])
        labels = (*sector, row.SectorSubSectorType.lower())
        yield Example(text, labels, split_of(country), country, judged=judged)


@cache
def sdg_titles(folder: Path, language: str) -> dict[str, str]:
    """The titles of goals ("7") and targets ("7.2")."""
    titles: dict[str, str] = {}
    for name in ("global_goals.yml", "global_targets.yml"):
        titles |= yaml.safe_load((folder / "sdg_targets" / language / name).read_bytes())
    return {k.removesuffix("-title").replace("-", "."): v for k, v in titles.items() if k.endswith("-title")}


def translated_titles(folder: Path, language: str) -> dict[str, str]:
    """By English title."""
    titles = sdg_titles(folder, language)
    return {title: titles.get(number, title) for number, title in sdg_titles(folder, "en").items()}


def sdg_links(folder: Path) -> list[Example]:
    titles = sdg_titles(folder, "en")
    links = []
    for row in table(folder / "ndc_sdg/linkages.csv"):
        text = " ".join(paragraph.text for paragraph in html_paragraphs(row.ndc_text))
        if text and row.target in titles:
            country = country_key(row.iso)
            links.append(Example(text, RELEVANT, split_of(country), country, query=titles[row.target]))
    return list(dict.fromkeys(links))


def translated_sdg_links(folder: Path) -> Iterator[Example]:
    """The English passages, with their targets in French and Spanish."""
    links = sdg_links(folder)
    for titles in (translated_titles(folder, language) for language in ("fr", "es")):
        yield from (replace(link, query=titles[link.query]) for link in links)


def sdg_pairs(folder: Path) -> Iterator[Example]:
    return with_negatives(sdg_links(folder))


def subsector_links(folder: Path) -> list[Example]:
    """Passages of training countries, with the names of subsectors that no benchmark holds out."""
    return [link for link in _subsector_links(folder) if link.split == split_of(link.group) == "train"]


def unseen_themes(folder: Path) -> Iterator[Example]:
    """Split by theme, not by country."""
    return (pair for pair in with_negatives(_subsector_links(folder)) if pair.split != "train")


def held_out_themes(folder: Path) -> set[str]:
    return {link.query.lower() for link in _subsector_links(folder) if link.split != "train"}


def _subsector_links(folder: Path) -> list[Example]:
    by_bucket: dict[int, Split] = {0: "test", 1: "test", 2: "dev"}
    links = (
        Example(text, RELEVANT, by_bucket.get(bucket(row.SubSector), "train"), country, query=row.SubSector)
        for country, text, row in _sector_rows(folder)
        if "General" not in row.SubSector
    )
    return list(dict.fromkeys(links))


def with_negatives(links: list[Example]) -> Iterator[Example]:
    """Each link, then its passage with the theme of another link in its country and split.

    Nobody judged these negatives. A link that has none is left out, so that the classes stay even.
    """
    linked = {(link.query, link.text) for link in links}
    themes = defaultdict(list)
    for link in links:
        themes[link.group, link.split].append(link.query)
    for link in links:
        others = [theme for theme in themes[link.group, link.split] if (theme, link.text) not in linked]
        if others:
            yield link
            theme = random.Random(link.query + link.text).choice(others)
            yield Example(link.text, (), link.split, link.group, query=theme)


def sdg_expert_pairs(folder: Path) -> Iterator[Example]:
    titles = sdg_titles(folder, "en")
    for row in table(folder / "sdg_benchmark/benchmark.csv"):
        key = text_key(row.text)
        yield Example(row.text, RELEVANT if row.label == "True" else (), split_of(key), key, query=titles[row.sdg])
