"""Themes to seek evidence for: the project's list or a user's, and those that a proposal bears on."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from esgscore.client import Client
from esgscore.documents import split_sentences, text_paragraphs
from esgscore.errors import InvalidInputError
from esgscore.jobs import Tier
from esgscore.table_reader import read_table

RIO_THEMES = ("mitigation", "adaptation", "biodiversity", "desertification")
# Model-written.
SHIPPED_THEMES = Path(__file__).parent / "themes.csv"

# A proposal is given at most this many themes, or its nearest few if it matches none.
_MOST_MATCHED, _NEAREST = 6, 3
# Of the leading theme's.
_LEAST_VOTES = 0.1


class Theme(NamedTuple):
    text: str
    # Those that it counts towards.
    rio_themes: tuple[str, ...] = ()


class ProposalMatch(NamedTuple):
    # The proposal's sentence that bears most on the theme.
    sentence: str
    probability: float
    relevant: bool


def read_themes(path: str | os.PathLike[str] = SHIPPED_THEMES) -> list[Theme]:
    """From a table with a `theme` column and, if it has one, a `rio_theme` column."""
    themes: dict[str, list[str]] = {}
    for number, cells in read_table(Path(path), ["theme"]):
        named = next((cell for name, cell in cells.items() if name.casefold().startswith("rio")), "")
        rio = [name for name in RIO_THEMES if name in named.casefold()]
        if not cells["theme"] or (named and not rio):
            raise InvalidInputError(f"{path}: row {number} needs a theme, with none or any of {', '.join(RIO_THEMES)}")
        themes.setdefault(cells["theme"], []).extend(rio)
    return [Theme(text, tuple(dict.fromkeys(rio))) for text, rio in themes.items()]


def match_proposal(
    client: Client, proposal: str, themes: Sequence[Theme], tier: Tier | None
) -> dict[Theme, ProposalMatch]:
    """The themes that the proposal bears on most, best first."""
    if not (sentences := [sentence.text for sentence in split_sentences(text_paragraphs(proposal))]):
        raise InvalidInputError("the proposal holds no text")
    # A heading or a cell matches loosely, and says little of the project.
    sentences = [sentence for sentence in sentences if len(sentence) >= 40] or sentences
    chances, relevant = np.zeros((len(themes), len(sentences))), np.zeros((len(themes), len(sentences)), bool)
    for row, result in enumerate(client.score_relevance([theme.text for theme in themes], sentences, tier=tier)):
        for match in result.matches:
            chances[row, match.passage_index], relevant[row, match.passage_index] = match.probability, match.relevant
    # Each sentence shares one vote among its themes, so that many related themes cannot crowd out another subject.
    odds = (chances + 1e-7) / (1 - chances + 1e-7)
    votes = odds / odds.sum(0) * chances
    matches, totals = {}, votes.sum(1)
    for row in np.argsort(-totals, kind="stable").tolist():
        if totals[row] < _LEAST_VOTES * totals.max():
            break
        best = np.lexsort((-votes[row], ~relevant[row]))[0]
        matches[themes[row]] = ProposalMatch(sentences[best], float(chances[row, best]), bool(relevant[row, best]))
    chosen = [theme for theme, match in matches.items() if match.relevant][:_MOST_MATCHED] or list(matches)[:_NEAREST]
    return {theme: matches[theme] for theme in chosen}
