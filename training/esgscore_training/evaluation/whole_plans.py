"""Relevance as an analyst meets it: every paragraph of a plan, few of which bear on any one theme."""

import asyncio
from collections import defaultdict

from esgscore_training.evaluation.cases import Cases, Findings
from esgscore_training.measures import mean, measure
from esgscore_training.sources.ndc import pages
from esgscore_training.splits import text_key

# Model-written. No plan treats them, and no model trains on them.
ABSENT_THEMES = (
    "veterinary care for pet parrots",
    "Regulation of bail bondsmen",
    "restoration of medieval stained glass",
    "Does the company disclose its spending on jury consultants?",
    "compilers for functional programming languages",
    "By 2030, double the number of licensed court stenographers",
    "Stapler repair; doorbell chimes",
    "What is the plan's policy on ice sculpture?",
    "A project to open a chain of key-cutting and shoe-repair kiosks with extended opening hours in shopping centres.",
    "subtitling of foreign films",
    "Promote whistling contests and support their champions",
    "insider trading in biotechnology shares",
    "Monocles for retirees",
    "An investment in a factory that makes zip fasteners and buttons for dinner jackets.",
    "search for extraterrestrial life",
    "Does the report describe a loyalty card programme?",
    "la formation des sommeliers",
    "derechos de autor de los videojuegos",
    "treatment of colour blindness",
    "Ensure equal access to stammering therapy for all",
)


def whole_plans(cases: Cases) -> Findings:
    """Each country's English first NDC against its linked targets and the absent themes, at the model's threshold."""
    scorer, links = cases.scorer, cases.examples
    plans = {page.country: page for page in pages(cases.folder) if page.name.endswith("-first_ndc-EN.html")}
    # Per figure, (country, value) for each link or theme.
    found: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for country in sorted(plans.keys() & {link.group for link in links}):
        own = [link for link in links if link.group == country]
        targets = list(dict.fromkeys(link.query for link in own))
        paragraphs = [paragraph.text for paragraph in plans[country].paragraphs]
        keys, themes = list(map(text_key, paragraphs)), [*targets, *ABSENT_THEMES]
        matched = {}
        for theme, ranking in zip(themes, asyncio.run(scorer.relate(themes, paragraphs)), strict=True):
            relevant = ranking.scores.selected[:, ranking.scores.column("relevant")]
            matched[theme] = {index for index, chosen in zip(ranking.indices, relevant, strict=True) if chosen}
        for link in own:
            passage = text_key(link.text)
            # A passage that no one paragraph holds cannot be found, whatever the model.
            if holders := {index for index, key in enumerate(keys) if passage in key}:
                found["recall of linked passages"].append((country, bool(holders & matched[link.query])))
        found["share of paragraphs matched per target"] += [(country, len(matched[t]) / len(keys)) for t in targets]
        found["false matches per absent theme"] += [(country, len(matched[theme])) for theme in ABSENT_THEMES]
    for name, rows in found.items():
        yield measure(name, mean, [country for country, _ in rows], [value for _, value in rows])
