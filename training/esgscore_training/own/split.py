"""Chooses a user's dev groups, and says which labels are too rare to learn."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import Description
from esgscore_training.examples import Example
from esgscore_training.label_cells import choices, written_labels

DEV_SHARE = 0.2
RARE = 10


def dev_groups(sizes: Mapping[str, int], seed: int) -> set[str]:
    """Whole groups with about a fifth of the rows. The order of the rows does not matter."""
    if len(sizes) < 2:
        raise InvalidInputError("every text is in one group, so none can be held out; name another --group-column")
    wanted, chosen, taken = DEV_SHARE * sum(sizes.values()), set(), 0
    for group in sorted(sizes, key=lambda group: hashlib.sha256(f"{seed} {group}".encode()).digest()):
        if taken >= wanted:
            break
        if taken + sizes[group] <= 2 * wanted:
            chosen.add(group)
            taken += sizes[group]
    return chosen or {min(sorted(sizes), key=sizes.__getitem__)}


def rare_labels(train: Sequence[Example], dev: Sequence[Example], model: Description) -> Iterator[str]:
    """Warnings."""
    learned, measured = (
        Counter(label for e in side for label in e.labels or [written_labels((), model)]) for side in (train, dev)
    )
    # "none" may be missing, unless it is the only other answer.
    labels = choices(model) if len(model.labels) == 1 else model.labels
    common = [label for label in labels if learned[label] >= RARE]
    if rare := [label for label in labels if learned[label] < RARE]:
        counts = []
        for label in rare:
            alike = difflib.get_close_matches(label, common, 1, 0.85) if len(model.labels) > 1 else []
            counts.append(f"{label} ({learned[label]}{f'; a misspelling of {alike[0]}?' if alike else ''})")
        yield f"Too rare to learn, with fewer than {RARE} training examples: {', '.join(counts)}"
    if dev and (unmeasured := [label for label in common if not measured[label]]):
        yield f"Not measured, with no dev example: {', '.join(unmeasured)}"
