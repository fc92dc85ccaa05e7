"""The main job: documents scored for topics, sentiment and ESG issues, and summed up."""

import glob
import os
from collections import deque
from collections.abc import Callable, Iterator

from tqdm import tqdm

from esgscore.analysis.inputs import Inputs, Reader, Source
from esgscore.analysis.journal import Journal
from esgscore.analysis.outputs import CITATION, Paths, carried_columns, checked_outputs, citation_cells, is_report
from esgscore.analysis.report import Sample, write_score_report
from esgscore.analysis.stream import Scored, Stream
from esgscore.analysis.summary import Summary, Tally, summary_table
from esgscore.client import Client
from esgscore.errors import InvalidInputError
from esgscore.jobs import Tier
from esgscore.profile import TASKS
from esgscore.table_writer import Cell, Columns, Rows, check_output, write_table

# Per task, the column of its selected labels and the prefix of its probability columns.
_COLUMNS = {"topics": ("topics", "topic"), "sentiment": ("sentiment", "sentiment"), "esg": ("issues", "issue")}


def score_files(
    client: Client,
    inputs: Inputs,
    outputs: Paths = (),
    *,
    group_by: tuple[str, ...] | list[str] = (),
    summary: str | os.PathLike[str] | None = None,
    replace: bool = False,
    tier: Tier | None = None,
    language: str = "",
    progress: bool = False,
) -> Summary:
    """Scores every sentence. `outputs` are at most one table, with a row for each, and any HTML reports.

    `summary` is a table of each group's shares or, with no `group_by`, of each document's. A job that was
    stopped resumes when it is run again with the same output.
    """
    paths = checked_outputs([*outputs, summary] if summary and not isinstance(outputs, str) else outputs, replace)
    shares = paths.pop() if summary else None
    tables, reports = [path for path in paths if not is_report(path)], list(filter(is_report, paths))
    if len(tables) > 1:
        raise InvalidInputError("scores go to one table; name one, beside any HTML report")
    if shares:
        check_output(shares, replace)
    written = [*tables, *reports, *filter(None, [shares])]
    reader, stream = Reader(inputs, "sentence", written), Stream(client, tier, language)
    tally, sample = Tally(stream.layout, stream.models, reader.columns, group_by), Sample(stream.layout)
    journal = Journal(written[0].with_name(f".{written[0].name}.journal") if written else None)
    finished = False
    try:
        for path in written:
            for stale in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
                stale.unlink()
        watchers: list[Callable[[Scored], None]] = [tally.add, *([sample.add] if reports else [])]
        scored = _watched(stream, reader, journal, watchers, progress)
        if tables:
            write_table(tables[0], *_table(stream, reader, scored), replace)
        else:
            deque(scored, maxlen=0)
        result = tally.summary(reader)
        if shares:
            write_table(shares, *summary_table(result), replace)
        for path in reports:
            write_score_report(path, result, sample, replace)
        finished = True
    finally:
        journal.close(finished)
    return result


def _watched(
    stream: Stream, reader: Reader, journal: Journal, watchers: list[Callable[[Scored], None]], progress: bool
) -> Iterator[Scored]:
    with tqdm(unit=" passages", leave=False, disable=None if progress else True, smoothing=0.02) as bar:

        def sources() -> Iterator[Source]:
            passages = size = 0
            for source in reader:
                # Files yet to be read are taken to hold as many passages a byte.
                passages, size = passages + len(source.items), size + source.size
                bar.total = round(passages * reader.total_bytes / size)
                yield source

        for scored in stream.score(sources(), journal):
            for watch in watchers:
                watch(scored)
            yield scored
            bar.update()


def _table(stream: Stream, reader: Reader, scored: Iterator[Scored]) -> tuple[Columns, Rows]:
    own: dict[str, type] = {_COLUMNS[task][0]: str for task in TASKS}
    own |= {"words": int, "numeric": bool, "unsupported_language": str, "duplicate_of": str}
    own |= {f"{_COLUMNS[task][1]}_{label}": float for task, label in stream.layout.labels} | {"models": str}

    def row(scored: Scored) -> list[Cell]:
        source, item, (_, answer, words, numeric, *_) = scored
        return [
            *citation_cells(source.citation(item)),
            *(item.columns.get(name, "") for name in reader.columns),
            *(" ".join(answer.selection(stream.layout, task)) for task in TASKS),
            *(words, numeric, answer.unsupported_language, source.duplicate_of),
            *answer.probabilities.astype(float).round(4).tolist(),
            answer.models,
        ]

    return {**CITATION, **carried_columns(reader.columns, [*CITATION, *own]), **own}, map(row, scored)
