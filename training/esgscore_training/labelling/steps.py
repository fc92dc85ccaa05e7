"""What several of the `esgscore label` commands do and print."""

import click

from esgscore_training.active.plan import reason_to_stop
from esgscore_training.labelling.judgements import history, outcome
from esgscore_training.labelling.progress import Progress
from esgscore_training.labelling.project import Item, Project

CURVE = "curve.png"


def show(project: Project) -> Progress:
    progress = Progress(project)
    click.echo("\n".join(progress.lines()))
    if len(progress.curve) > 1:
        progress.plot(project.folder / CURVE)
    return progress


def pending(project: Project) -> list[Item]:
    return outcome(history(project)).pending(project.items().values())


def next_batch(project: Project, size: int | None) -> list[Item]:
    from esgscore_training.labelling.rounds import open_rounds

    plan = project.settings.plan
    with open_rounds(project) as rounds:
        now = (show(project) if rounds.train() else Progress(project)).standing
        # What is handed out will be paid for too.
        now = now._replace(labelled=now.labelled + len(pending(project)))
        if not size and (reason := reason_to_stop(plan, now)):
            click.echo(f"No further batch: {reason}." + " To go on, give --size." * bool(now.left))
            return []
        if not (batch := rounds.propose(size or plan.batch_size(now.labelled, now.left))):
            click.echo("No further batch: the pool is spent.")
        return batch
