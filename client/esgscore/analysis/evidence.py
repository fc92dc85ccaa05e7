"""Gathers, per theme, the passages that bear on it. The Rio marker's 0, 1 or 2 stays the analyst's call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from esgscore.analysis.inputs import Inputs
from esgscore.analysis.library import Hit, Library, StoredCorpus
from esgscore.analysis.outputs import Cited, Findings, Paths, checked_outputs
from esgscore.analysis.report import write_findings
from esgscore.analysis.stream import model_names
from esgscore.analysis.summary import RESPONSES, plain, quoted
from esgscore.analysis.themes import RIO_THEMES, ProposalMatch, Theme, match_proposal, read_themes
from esgscore.citations import place, scored_text
from esgscore.client import Client
from esgscore.errors import InvalidInputError
from esgscore.jobs import Tier
from esgscore.v1 import scoring_pb2 as pb

_NEAR_MISSES = 2
_UNGROUPED = ""
_COLUMNS = {"rio_theme": str, "theme": str, "status": str, "probability": float, "tags": str}


class Quotation(NamedTuple):
    passage: pb.Passage
    probability: float
    # "adaptation", "mitigation", both or neither.
    tags: tuple[str, ...]


class ThemeEvidence(NamedTuple):
    theme: Theme
    found: list[Quotation]
    # Only where nothing was found: the best of the passages below the threshold.
    near_misses: list[Quotation]
    proposal: ProposalMatch | None


@dataclass
class Evidence(Findings):
    themes: list[ThemeEvidence]

    @property
    def by_rio_theme(self) -> dict[str, list[ThemeEvidence]]:
        """All four where any theme has one, so that an empty one shows. Themes with none come first, under ""."""
        names = [_UNGROUPED, *(RIO_THEMES if any(own.theme.rio_themes for own in self.themes) else ())]
        groups = {
            name: [own for own in self.themes if name in (own.theme.rio_themes or [_UNGROUPED])] for name in names
        }
        return {name: group for name, group in groups.items() if group or name}

    @property
    def proposal_unmatched(self) -> bool:
        return any(own.proposal and not own.proposal.relevant for own in self.themes)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"Searched {plain(self.searched)}."
        if self.proposal_unmatched:
            yield "The proposal matches no theme of the list. These are only the nearest."
        for name, group in self.by_rio_theme.items():
            if name:
                yield from ("", f"RIO THEME: {name.upper()}", *([] if group else ["  No theme sought belongs here."]))
            for own in group:
                yield from ("", quoted(own.theme.text, 0))
                if not own.found:
                    yield "  Nothing was found." + (
                        " The nearest passages, which do not match:" if own.near_misses else ""
                    )
                for passage, probability, tags in own.found or own.near_misses:
                    notes = [*([] if own.found else ["near miss"]), *tags]
                    yield f"  {probability:.2f}  {plain(place(passage))}" + (f"  [{', '.join(notes)}]" if notes else "")
                    yield quoted(scored_text(passage), 8)


def find_evidence(
    client: Client,
    where: Inputs | StoredCorpus,
    outputs: Paths = (),
    *,
    themes: Sequence[str | Theme] = (),
    proposal: str | None = None,
    theme_list: Sequence[Theme] = (),
    top_k: int = 5,
    replace: bool = False,
    tier: Tier | None = None,
    language: str = "",
    skip: Sequence[Path] = (),
) -> Evidence:
    """Seeks `themes`, and those of `theme_list` that the `proposal` bears on; with neither, the whole list.

    The list is the project's unless one is given. `skip` are files to leave out of a folder, such as the proposal.
    """
    if isinstance(themes, str) or top_k < 1:
        raise InvalidInputError("themes must be a list, and top_k at least 1")
    paths = checked_outputs(outputs, replace)
    listed = theme_list if theme_list or (themes and proposal is None) else read_themes()
    matched = {} if proposal is None else match_proposal(client, proposal, listed, tier)
    own = [Theme(theme) if isinstance(theme, str) else theme for theme in themes]
    sought = list(dict.fromkeys([*own, *(matched or listed)]))
    library = Library(client, where, "paragraph", [*paths, *skip], tier, language)
    hits = [
        [hit for hit in best if hit.relevant] or best[:_NEAR_MISSES]
        for best in library.search([theme.text for theme in sought], top_k)
    ]
    # Whether a measure adapts or mitigates often shows only in the headings above it.
    texts = list(dict.fromkeys(_under_headings(hit) for best in hits for hit in best))
    classified = dict(
        zip(texts, client.classify_sentences(texts, facets=["topic"], tier=tier, language=language), strict=True)
    )

    def quotation(hit: Hit) -> Quotation:
        topics = classified[_under_headings(hit)].topics
        return Quotation(
            hit.passage, hit.probability, tuple(t.label for t in topics if t.selected and t.label in RESPONSES)
        )

    evidence = Evidence(
        themes=[
            ThemeEvidence(
                theme,
                [quotation(hit) for hit in best if hit.relevant],
                [quotation(hit) for hit in best if not hit.relevant],
                matched.get(theme),
            )
            for theme, best in zip(sought, hits, strict=True)
        ],
        searched=library.description,
        models=model_names([library.model, *(result.topic_model for result in list(classified.values())[:1])]),
        problems=library.outcome.problems,
        notices=library.outcome.notices,
    )
    write_findings(paths, "evidence", evidence, _COLUMNS, list(_rows(evidence)), library.columns, replace)
    return evidence


def _under_headings(hit: Hit) -> str:
    return ". ".join([*hit.passage.headings[-3:], scored_text(hit.passage)])


def _rows(evidence: Evidence) -> Iterator[Cited]:
    """A row per quotation, and one that says so for a theme with nothing found."""
    nothing = Quotation(pb.Passage(), 0, ())
    for rio_theme, group in evidence.by_rio_theme.items():
        for theme, found, near_misses, _ in group:
            marked = [("found", quotation) for quotation in found] or [("nothing found", nothing)]
            for status, (passage, probability, tags) in [*marked, *(("near miss", miss) for miss in near_misses)]:
                yield (
                    (rio_theme, theme.text, status, round(probability, 4) if passage.text else None, " ".join(tags)),
                    passage,
                )
