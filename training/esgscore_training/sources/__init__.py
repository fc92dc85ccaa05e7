"""Every source of examples by name, with its credit and terms."""

from functools import partial

from esgscore.errors import InvalidInputError
from esgscore_training.examples import Source
from esgscore_training.sources import claims, corporate, headers, ndc, own, unlabelled

_WORLD_BANK = "World Bank NDC Platform", "CC BY 4.0"
_WRI = "Climate Watch (WRI); SDG texts from Open SDG", "CC BY 4.0; MIT"
_CLIMATE_FEVER = "CLIMATE-FEVER, Diggelmann et al.", "unclear; its evidence is Wikipedia text"
_WRITTEN = "model-written for this project", "Apache-2.0"
_LABELLED = (
    "model-labelled for this project; sentences from Climate Watch's NDC pages, company reports (Schimanski "
    "et al., Yu et al., the LCYgogogo ESG dataset), IPCC AR6 (ClimateX) and OpenAlex abstracts",
    "labels Apache-2.0; NDC pages CC BY 4.0; English report sentences CC BY 4.0 as redistributed, the "
    "originals' terms unclear; Chinese ones MIT; ClimateX MIT, its text the IPCC's; abstracts unclear",
)
_PLANS = "Climate Watch's NDC pages", "CC BY 4.0"
_REPORTS = "company reports, from Schimanski et al. and Yu et al.", "CC BY 4.0 as redistributed; the originals' unclear"

_LABELLED_FILES, _NEWS_FILES = ("esg_*", "disclosures*", "off_topic"), ("plain_*",)

# The task of a source that has no labels.
TEXT = "text"

SOURCES = {
    source.name: source
    for source in (
        Source("sdg_links", "relevance", ndc.sdg_links, *_WRI),
        Source("sdg_pairs", "relevance", ndc.sdg_pairs, *_WRI),
        Source("translated_links", "relevance", ndc.translated_sdg_links, *_WRI),
        Source("subsector_links", "relevance", ndc.subsector_links, *_WORLD_BANK),
        Source("subsector_pairs", "relevance", lambda f: ndc.with_negatives(ndc.subsector_links(f)), *_WORLD_BANK),
        Source("unseen_themes", "relevance", ndc.unseen_themes, *_WORLD_BANK),
        Source("labelled_themes", "relevance", own.themes, *_LABELLED),
        Source("written_themes", "relevance", own.written_themes, *_WRITTEN),
        Source("joined_themes", "relevance", own.joined_themes, *_LABELLED),
        Source("theme_pairs", "relevance", own.theme_pairs, *_LABELLED),
        Source("far_off_themes", "relevance", lambda _: own.far_off_themes(), *_WRITTEN),
        Source("absent_themes", "relevance", own.absent_themes, *_LABELLED),
        Source("sdg_benchmark", "relevance", ndc.sdg_expert_pairs, "SDG Classification Expert Group", "MIT", "score"),
        Source("ndc_sectors", "topics", ndc.sectors, *_WORLD_BANK),
        Source("labelled_topics", "topics", partial(own.labelled, column="topics"), *_LABELLED),
        Source("ndc_headers", "topics", headers.ndc_headers, "Climate Watch; labels from its headers", "CC BY 4.0"),
        Source("off_topic", "topics", lambda _: own.off_topic(), *_WRITTEN),
        Source("labelled_sentiment", "sentiment", partial(own.labelled, column="sentiment"), *_LABELLED),
        Source("written_sentiment", "sentiment", lambda _: own.written("sentiment", "esg_*", "off_topic"), *_WRITTEN),
        Source("disclosure_tone", "sentiment", lambda _: own.written("sentiment", "disclosures*"), *_WRITTEN),
        Source(
            "climate_sentiment", "sentiment", corporate.climate_sentiment, "Bingler et al.", "CC BY-NC-SA 4.0", "score"
        ),
        Source("labelled_issues", "esg", partial(own.labelled, column="issues"), *_LABELLED),
        Source("written_issues", "esg", lambda _: own.written("issues", "esg_*"), *_WRITTEN),
        Source("no_issue", "esg", lambda _: own.written("issues", "off_topic"), *_WRITTEN),
        Source("disclosure_issues", "esg", lambda _: own.written("issues", "disclosures*"), *_WRITTEN),
        Source("dynamic_esg", "esg", corporate.dynamic_esg, "DynamicESG, Tseng et al.", "CC BY-SA 4.0"),
        Source("chinese_reports", "esg", corporate.chinese_reports, "the LCYgogogo ESG dataset", "MIT"),
        Source("ml_esg", "esg", corporate.ml_esg, "the FinNLP-2023 organisers", "unclear", "score"),
        Source("climate_fever", "claims", claims.climate_fever, *_CLIMATE_FEVER),
        Source("unrelated_evidence", "claims", claims.unrelated_evidence, *_CLIMATE_FEVER),
        Source("fool_me_twice", "claims", claims.fool_me_twice, "Fool Me Twice, by its game's players", "Apache-2.0"),
        Source("fever_symmetric", "claims", claims.fever_symmetric, "Schuster et al.", "CC BY-SA 3.0"),
        Source("written_claims", "claims", lambda _: own.written_claims(), *_WRITTEN),
        Source("unrelated_written", "claims", lambda _: own.unrelated_written_claims(), *_WRITTEN),
        *(
            Source(f"plans_{language}", TEXT, partial(unlabelled.plans, language=language), *_PLANS)
            for language in ("en", "fr", "es")
        ),
        Source("plan_paragraphs", TEXT, unlabelled.plan_paragraphs, *_PLANS),
        Source("esg_reports", TEXT, unlabelled.esg_reports, *_REPORTS),
        Source("bank_climate", TEXT, partial(unlabelled.bank_reports, label="climate"), *_REPORTS),
        Source("bank_other", TEXT, partial(unlabelled.bank_reports, label="non-climate"), *_REPORTS),
        Source("report_paragraphs", TEXT, unlabelled.report_paragraphs, *_REPORTS),
        Source("abstracts", TEXT, unlabelled.abstracts, "OpenAlex, gathered by Callaghan", "unclear"),
        Source("ipcc", TEXT, unlabelled.ipcc, "IPCC AR6, through ClimateX", "MIT; the text is the IPCC's"),
        Source("chinese_sentences", TEXT, unlabelled.chinese_sentences, "the LCYgogogo ESG dataset", "MIT"),
        Source("web", TEXT, unlabelled.web, "the English Web Treebank's authors", "CC BY-SA 4.0"),
        Source("written_texts", TEXT, lambda _: own.written_texts(_LABELLED_FILES), *_WRITTEN),
        Source("written_news", TEXT, lambda _: own.written_texts(_NEWS_FILES), *_WRITTEN),
        *(
            Source(f"{name}_{language}", TEXT, partial(own.spliced_texts, files=files, language=language), *_WRITTEN)
            for name, files, languages in (
                ("spliced", _LABELLED_FILES, ("en", "fr", "es", "zh")),
                ("spliced_news", _NEWS_FILES, ("en", "fr", "zh")),
            )
            for language in languages
        ),
    )
}


def source_for(name: str, task: str) -> Source:
    known = [source.name for source in SOURCES.values() if source.task == task]
    if name not in known:
        raise InvalidInputError(f"{name!r} is no source of {task} data; choose from {', '.join(known)}")
    return SOURCES[name]
