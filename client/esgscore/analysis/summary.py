"""A scoring job's profiles: overall, per document and per group, for the terminal and as a table."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from esgscore.analysis.inputs import Reader
from esgscore.analysis.outputs import Outcome, carried_columns
from esgscore.analysis.stream import Scored
from esgscore.errors import InvalidInputError
from esgscore.profile import Layout, Profiler
from esgscore.table_writer import Cell, Columns, Rows
from esgscore.v1 import scoring_pb2 as pb

RESPONSES = ("adaptation", "mitigation")

_ROWS, _BAR, _LEAST_SHARE, _GROUPS_SHOWN = 6, 40, 0.02, 30


@dataclass
class Summary(Outcome):
    overall: pb.Profile
    documents: dict[str, pb.Profile]
    # By the values of the `group_by` columns.
    groups: dict[tuple[str, ...], pb.Profile]
    group_by: list[str]
    # Each file that repeats another's bytes, and that other.
    duplicates: dict[str, str]
    rows: int
    models: str

    @property
    def compared(self) -> dict[tuple[str, ...], pb.Profile]:
        """The groups or, with none, the documents."""
        return self.groups or {(name,): profile for name, profile in self.documents.items()}

    def counted(self) -> list[str]:
        """The denominator, and what it leaves out."""
        profile, files = self.overall, len(self.documents)
        lines = [
            f"Counted {profile.sentences:,} passages of {profile.words:,} words"
            + (f" in {files:,} files." if files > 1 else ".")
            + " Shares are of those words."
        ]
        left_out = [f"{words:,} words in {language}" for language, words in sorted(profile.unsupported_words.items())]
        if left_out:
            lines.append(f"Left out, since the models do not know their language: {', '.join(left_out)}.")
        if profile.numeric_words:
            lines.append(f"Left out, since they are mostly numbers: {profile.numeric_words:,} words.")
        if self.duplicates:
            lines.append(f"Counted once, since they repeat another file: {len(self.duplicates):,}.")
        return lines

    def __str__(self) -> str:
        return "\n".join([*self.counted(), *self._shares(), *self._quotes(), *self._comparison()])

    def _shares(self) -> Iterator[str]:
        profile = self.overall
        for title, shares in (
            ("Topics", profile.topics),
            ("Sentiment", profile.sentiments),
            ("ESG issues", profile.issues),
        ):
            shown = [(share.label, share.share) for share in shares[:_ROWS] if share.share >= _LEAST_SHARE]
            shown += [("(no topic)", profile.no_topic_share)] if title == "Topics" else []
            yield from ("", title)
            yield from [f"  {label:34} {share:4.0%} {'#' * round(share * _BAR)}" for label, share in shown] or [
                "  none"
            ]
        if sectors := [s for s in profile.topics if s.label not in RESPONSES and s.share >= _LEAST_SHARE][:_ROWS]:
            yield from ("", f"{'Topic by purpose':30} adaptation mitigation")
            yield from (f"  {s.label:34} {s.adaptation_share:4.0%} {s.mitigation_share:10.0%}" for s in sectors)

    def _quotes(self) -> Iterator[str]:
        for share in sorted(self.overall.sentiments, key=lambda share: share.label, reverse=True):
            if share.label in ("risk", "opportunity") and share.quotes:
                yield from ("", f"Clearest {share.label}", quoted(share.quotes[0].text, 2))

    def _comparison(self) -> Iterator[str]:
        if len(compared := self.compared) > 1:
            yield from ("", f"{' '.join(self.group_by) or 'file':32}{'words':>9} risk  opp.  leading topics")
            for key, profile in list(compared.items())[:_GROUPS_SHOWN]:
                tone = {share.label: share.share for share in profile.sentiments}
                topics = ", ".join(f"{share.label} {share.share:.0%}" for share in profile.topics[:3] if profile.words)
                name = plain(" ".join(key).strip()) or "(none)"
                shares = f"{tone.get('risk', 0):5.0%}{tone.get('opportunity', 0):6.0%}"
                yield f"{name if len(name) < 32 else '…' + name[-30:]:32}{profile.words:9,}{shares}  {topics}"
            if len(compared) > _GROUPS_SHOWN:
                yield f"and {len(compared) - _GROUPS_SHOWN:,} more, which --summary FILE holds"


def plain(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def quoted(text: str, indent: int) -> str:
    return textwrap.fill(plain(text), 96, initial_indent=" " * indent, subsequent_indent=" " * indent, max_lines=4)


class Tally:
    """Identical files count once overall, and once in each group that holds any of them."""

    def __init__(self, layout: Layout, models: str, columns: Sequence[str], group_by: Sequence[str]) -> None:
        known = {name.casefold(): name for name in columns}
        if unknown := [name for name in group_by if name.casefold() not in known]:
            have = f"choose from {', '.join(columns)}" if columns else "give a metadata table or a name pattern"
            raise InvalidInputError(f"no column {unknown[0]} to group by; {have}")
        self._group_by, self._models = [known[name.casefold()] for name in group_by], models
        self._overall, self._rows = Profiler(layout, quotes=3), 0
        self._documents: dict[str, Profiler] = defaultdict(lambda: Profiler(layout))
        self._groups: dict[tuple[str, ...], Profiler] = defaultdict(lambda: Profiler(layout))
        self._counted_file: dict[tuple[tuple[str, ...], str], str] = {}
        self._duplicates: dict[str, str] = {}

    def add(self, scored: Scored) -> None:
        source, item, sentence = scored
        self._rows += 1
        self._documents[source.name].add(sentence)
        if source.duplicate_of:
            self._duplicates[source.name] = source.duplicate_of
        else:
            self._overall.add(sentence)
        if self._group_by:
            group = tuple(item.columns.get(name, "") for name in self._group_by)
            if self._counted_file.setdefault((group, source.duplicate_of or source.name), source.name) == source.name:
                self._groups[group].add(sentence)

    def summary(self, reader: Reader) -> Summary:
        return Summary(
            self._overall.profile(),
            {name: profiler.profile() for name, profiler in self._documents.items()},
            {group: self._groups[group].profile() for group in sorted(self._groups)},
            self._group_by,
            self._duplicates,
            self._rows,
            self._models,
            problems=reader.problems,
            notices=reader.notices,
        )


def summary_table(summary: Summary) -> tuple[Columns, Rows]:
    """A row per group or document."""

    def cells(profile: pb.Profile) -> dict[str, Cell]:
        shares = {"no_topic": profile.no_topic_share}
        for prefix, labels in (("topic", profile.topics), ("sentiment", profile.sentiments), ("issue", profile.issues)):
            shares |= {f"{prefix}_{s.label}": s.share for s in sorted(labels, key=lambda share: share.label)}
        for share in sorted(profile.topics, key=lambda share: share.label):
            if share.label not in RESPONSES:
                shares[f"topic_{share.label}_adaptation"] = share.adaptation_share
                shares[f"topic_{share.label}_mitigation"] = share.mitigation_share
        return {
            "passages": profile.sentences,
            "words": profile.words,
            "numeric_words": profile.numeric_words,
            "unsupported_words": sum(profile.unsupported_words.values()),
            **{name: round(share, 4) if profile.words else None for name, share in shares.items()},
            "models": summary.models,
        }

    own = {name: float if cell is None else type(cell) for name, cell in cells(summary.overall).items()}
    rows = ([*key, *cells(profile).values()] for key, profile in summary.compared.items())
    return {**carried_columns(summary.group_by or ["file"], own), **own}, rows
