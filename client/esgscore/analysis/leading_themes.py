"""The leading themes of some sentences, by TF-IDF and LDA as in the DARE paper."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

# Words of four letters or more; and, since Chinese has no spaces, each pair of its characters.
_TERM = re.compile(r"([^\W\d_\u4e00-\u9fff]{4,})|(?=([\u4e00-\u9fff]{2}))")
_FRENCH_AND_SPANISH = (
    "afin ainsi aussi autres avec cette comme dans depuis dont elle entre être leur leurs mais notamment plus pour "
    "sera seront sont sous tous tout très vers además ante cada como desde donde esta están estas este estos hacia "
    "hasta mediante otros para pero será sobre también tanto tiene través"
)
_STOP_WORDS = ENGLISH_STOP_WORDS | set(_FRENCH_AND_SPANISH.split())
_MOST_THEMES, _SENTENCES_PER_THEME, _TERMS = 4, 15, 7


class LeadingTheme(NamedTuple):
    terms: list[str]
    # Of the sentences, those that it leads in.
    share: float
    example: str


def _terms(text: str) -> list[str]:
    return [term for word, pair in _TERM.findall(text.lower()) if (term := word or pair) not in _STOP_WORDS]


def leading_themes(sentences: Sequence[str]) -> list[LeadingTheme]:
    """Largest first. None where the sentences are too few to show any."""
    if not (count := min(_MOST_THEMES, len(sentences) // _SENTENCES_PER_THEME)):
        return []
    weigher = TfidfVectorizer(analyzer=_terms, min_df=2, max_df=0.5, max_features=2000)
    try:
        weights = weigher.fit_transform(sentences)
    except ValueError:  # no term recurs
        return []
    model = LatentDirichletAllocation(count, max_iter=15, random_state=0)
    mixtures, terms = model.fit_transform(weights), weigher.get_feature_names_out()
    shares = np.bincount(mixtures.argmax(1), minlength=count) / len(sentences)
    themes = []
    for theme in np.argsort(-shares):
        leading = np.argsort(-model.components_[theme])[:_TERMS]
        # The sentence with most of those terms.
        example = sentences[int(np.argmax((weights[:, leading] > 0).sum(1)))]
        themes.append(LeadingTheme(terms[leading].tolist(), float(shares[theme]), example))
    return [theme for theme in themes if theme.share]
