"""Checks claims against the passages most relevant to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from esgscore.analysis.inputs import Inputs
from esgscore.analysis.library import Library, StoredCorpus
from esgscore.analysis.outputs import Cited, Findings, Paths, checked_outputs
from esgscore.analysis.report import write_findings
from esgscore.analysis.stream import model_names
from esgscore.analysis.summary import plain, quoted
from esgscore.checks import CORPUS_MATCHES
from esgscore.citations import place, scored_text
from esgscore.client import Client
from esgscore.documents import decode
from esgscore.errors import InvalidInputError
from esgscore.jobs import Tier
from esgscore.table_reader import read_table
from esgscore.v1 import scoring_pb2 as pb

_STANCES = ("supports", "refutes", "not_enough_info")
_NEAR_MISSES = 2
_COLUMNS = {"claim": str, "verdict": str, "stance": str, **dict.fromkeys(_STANCES, float)}


class Piece(NamedTuple):
    passage: pb.Passage
    stance: str
    # By stance.
    probabilities: dict[str, float]


class CheckedClaim(NamedTuple):
    claim: str
    verdict: str
    # Those that take a side, surest first; or, with none, the passages nearest in subject.
    evidence: list[Piece]


@dataclass
class Checked(Findings):
    claims: list[CheckedClaim]

    def __str__(self) -> str:
        lines = [f"Searched {plain(self.searched)}."]
        for claim, verdict, evidence in self.claims:
            lines += ["", quoted(f"{verdict.replace('_', ' ').upper()}: {claim}", 0)]
            for passage, stance, chances in evidence:
                side = "takes no side" if stance == "not_enough_info" else f"{stance} {chances[stance]:.2f}"
                lines += [f"  {side}  {plain(place(passage))}", quoted(scored_text(passage), 4)]
        return "\n".join(lines)


def read_claims(path: Path) -> list[str]:
    if path.suffix.lower() == ".txt":
        return list(filter(None, map(str.strip, decode(path.read_bytes()).splitlines())))
    return [cells["claim"] for _, cells in read_table(path, ["claim"]) if cells["claim"]]


def check_files(
    client: Client,
    where: Inputs | StoredCorpus,
    outputs: Paths = (),
    *,
    claims: Sequence[str],
    top_k: int = CORPUS_MATCHES,
    replace: bool = False,
    tier: Tier | None = None,
    language: str = "",
    skip: Sequence[Path] = (),
) -> Checked:
    """Each claim is read with its `top_k` most relevant sentences. `skip` are files to leave out of a folder."""
    if isinstance(claims, str) or not claims or top_k < 1:
        raise InvalidInputError("claims must be a list of at least one, and top_k at least 1")
    paths = checked_outputs(outputs, replace)
    library = Library(client, where, "sentence", [*paths, *skip], tier, language)
    found = [[hit.passage for hit in hits] for hits in library.search(claims, top_k)]
    asked = [pb.Claim(text=claim, evidence=map(scored_text, own)) for claim, own in zip(claims, found, strict=True)]
    results = client.check_claims(asked, tier=tier, language=language)
    checked = Checked(
        claims=list(map(_checked, claims, found, results)),
        searched=library.description,
        models=model_names([library.model, results[0].model]),
        problems=library.outcome.problems,
        notices=library.outcome.notices,
    )
    languages = {result.unsupported_language for result in results}
    if foreign := (languages | {piece.unsupported_language for result in results for piece in result.evidence}) - {""}:
        checked.notices.append(
            f"Claims and passages in {', '.join(sorted(foreign))} take no side: the model does not know it"
        )
    cited: list[Cited] = [
        ((claim, verdict, stance, *(round(chances[name], 4) for name in _STANCES)), passage)
        for claim, verdict, evidence in checked.claims
        for passage, stance, chances in evidence
    ]
    write_findings(paths, "check", checked, _COLUMNS, cited, library.columns, replace)
    return checked


def _checked(claim: str, passages: Sequence[pb.Passage], result: pb.ClaimResult) -> CheckedClaim:
    pieces = [
        Piece(
            passages[piece.evidence_index],
            pb.Stance.Name(piece.stance).removeprefix("STANCE_").lower(),
            {stance: getattr(piece, f"{stance}_probability") for stance in _STANCES},
        )
        for piece in result.evidence
    ]
    sided = sorted((p for p in pieces if p.stance != "not_enough_info"), key=lambda p: -p.probabilities[p.stance])
    verdict = pb.Verdict.Name(result.verdict).removeprefix("VERDICT_").lower()
    return CheckedClaim(claim, verdict, sided or pieces[:_NEAR_MISSES])
