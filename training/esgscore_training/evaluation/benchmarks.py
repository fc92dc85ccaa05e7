"""The public benchmarks by name."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore.jobs import Tier
from esgscore_server.bundle import find_bundles
from esgscore_server.limits import NO_LIMITS
from esgscore_server.manifest import Figure
from esgscore_server.startup import open_scorer
from esgscore_training.evaluation import claims, labels, languages, relevance
from esgscore_training.evaluation.cases import Answers, Cases, Findings
from esgscore_training.evaluation.whole_plans import whole_plans
from esgscore_training.examples import MissingDataError
from esgscore_training.sources import SOURCES
from esgscore_training.splits import Split

log = logging.getLogger(__name__)

BENCHMARKS: dict[str, tuple[str, Callable[[Cases], Findings]]] = {
    "sdg": ("sdg_pairs", relevance.sdg),
    "unseen-themes": ("unseen_themes", relevance.ranking_quality),
    "whole-plans": ("sdg_links", whole_plans),
    "outside": ("sdg_benchmark", relevance.ranking_quality),
    "sdg-languages": ("sdg_pairs", languages.relevance_languages),
    "sectors": ("ndc_sectors", labels.sectors),
    "topic-languages": ("ndc_sectors", languages.topic_languages),
    "disclosures": ("climate_sentiment", labels.sentiment),
    "esg-news": ("ml_esg", labels.esg_news),
    "esg-chinese": ("dynamic_esg", labels.esg_headlines),
    "climate-fever": ("climate_fever", lambda cases: claims.claim_findings(cases.scorer, cases.examples)),
    "more-evidence": ("climate_fever", claims.more_evidence),
}
TASK_OF = {name: SOURCES[source].task for name, (source, _) in BENCHMARKS.items()}


def run_benchmarks(
    names: Sequence[str], split: Split, models: Path | None, folder: Path, tier: Tier = "accurate"
) -> Iterator[tuple[str, Figure | Answers]]:
    if unknown := set(names) - {*TASK_OF, *TASK_OF.values()}:
        raise InvalidInputError(f"no benchmark {', '.join(unknown)}; name a task, or one of {', '.join(TASK_OF)}")
    loaded = {}
    for name, (source, _) in BENCHMARKS.items():
        if not names or name in names or TASK_OF[name] in names:
            try:
                loaded[name] = SOURCES[source].load(folder)
            except MissingDataError as error:
                if name in names:
                    raise
                log.warning("Skipping %s: %s", name, error)
    if not loaded:
        raise InvalidInputError(f"{folder} holds none of these benchmarks")
    bundles = find_bundles(models, {TASK_OF[name] for name in loaded}, students=tier != "accurate")
    with open_scorer(bundles, NO_LIMITS, tier=tier) as scorer:
        for name, examples in loaded.items():
            for finding in BENCHMARKS[name][1](Cases(scorer, split, examples, folder)):
                yield name, finding
