"""Writes a job's result as one HTML file that needs no network."""

import base64
import hashlib
import heapq
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from esgscore.analysis.outputs import CITATION, Cited, Findings, carried_columns, citation_cells, is_report
from esgscore.analysis.stream import Scored
from esgscore.analysis.summary import RESPONSES, Summary
from esgscore.citations import place
from esgscore.profile import TASKS, Layout
from esgscore.table_writer import Columns, staged, write_table
from esgscore.v1 import scoring_pb2 as pb

_TEMPLATES = Path(__file__).parent / "templates"
# More would make the page slow, and memory grow with the job.
_MOST_PASSAGES = 3000


class Listed(NamedTuple):
    passage: pb.Passage
    topics: list[str]
    sentiment: list[str]
    issues: list[str]


class Sample:
    """A job's distinct passages or, of a large job, an even draw of them that is the same on every run."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._kept: dict[bytes, Listed] = {}
        self._draws: list[bytes] = []
        self.whole = True

    def add(self, scored: Scored) -> None:
        source, item, sentence = scored
        draw = hashlib.blake2b(sentence.text.encode(), digest_size=8).digest()
        if sentence.numeric or sentence.answer.unsupported_language or draw in self._kept:
            return
        heapq.heappush(self._draws, draw)
        selections = (sentence.answer.selection(self._layout, task) for task in TASKS)
        self._kept[draw] = Listed(source.citation(item), *selections)
        if len(self._draws) > _MOST_PASSAGES:
            del self._kept[heapq.heappop(self._draws)]
            self.whole = False

    @property
    def passages(self) -> list[Listed]:
        return list(self._kept.values())


def write_score_report(path: Path, summary: Summary, sample: Sample, replace: bool) -> None:
    from esgscore.analysis.leading_themes import leading_themes  # scikit-learn takes a second to import

    passages = sample.passages
    themes = {
        tone: leading_themes([listed.passage.text for listed in passages if tone in listed.sentiment])
        for tone in ("risk", "opportunity")
    }
    write_report(
        path,
        "score",
        replace,
        result=summary,
        passages=passages,
        whole=sample.whole,
        themes=themes,
        responses=RESPONSES,
    )


def write_findings(
    paths: Sequence[Path],
    job: str,
    result: Findings,
    own: Columns,
    cited: Sequence[Cited],
    carried: Sequence[str],
    replace: bool,
) -> None:
    """Each path gets the job's report, or a table of its `own` cells beside the passages that they cite."""
    columns = {**own, **CITATION, **carried_columns(carried, [*own, *CITATION, "models"]), "models": str}
    rows = [
        [*cells, *citation_cells(passage), *(passage.columns.get(name, "") for name in carried), result.models]
        for cells, passage in cited
    ]
    for path in paths:
        if is_report(path):
            write_report(path, job, replace, result=result)
        else:
            write_table(path, columns, rows, replace)


def write_report(path: Path, job: str, replace: bool, **values: object) -> None:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "place": place,
        "zip": zip,
        "percent": "{:.0%}".format,
        "words": lambda label: label.replace("_", " "),
    }
    script = (_TEMPLATES / "filters.js").read_text(encoding="utf-8")
    # The page's policy lets this one script run, and nothing load.
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = pages.get_template(f"{job}.html").render(script=script, script_hash=script_hash, **values)
    with staged(path, replace) as partial:
        partial.write_text(page, encoding="utf-8")
