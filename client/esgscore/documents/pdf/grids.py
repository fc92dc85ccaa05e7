"""Finds tables among a page's paragraphs. A table is drawn cell by cell, so its rows show without its rules."""

from collections.abc import Iterator
from itertools import pairwise

from esgscore.documents.pdf.shapes import Box, Shape, TextBox, overlap
from esgscore.documents.wording import BULLET, NAME_CHARACTERS, has_letter, is_caption, is_number

# A longer first cell is a column of prose.
_FIRST_CELL_CHARACTERS = 500
_FIRST_CELL_PARAGRAPHS = 8
_COLUMNS = 64
# In type sizes.
_CELL_GAP, _ROW_GAP = 2.2, 4


class GridCell(Box):
    def __init__(self, boxes: list[TextBox]) -> None:
        super().__init__(boxes)
        self.boxes = boxes

    @property
    def text(self) -> str:
        return " ".join(box.text for box in self.boxes)


GridRow = list[GridCell]


class Grid(Box):
    def __init__(self, rows: list[GridRow]) -> None:
        super().__init__(cell for row in rows for cell in row)
        self.rows, self.page = rows, rows[0][0].boxes[0].page.number
        count = max(map(len, rows))
        full = [row for row in rows if len(row) == count]
        self.columns = [Box(cells) for cells in zip(*full, strict=True)]

    def places(self, row: GridRow) -> list[tuple[int, int]]:
        """Each cell's first column and width."""
        count = len(self.columns)
        if len(row) == count:
            return [(column, 1) for column in range(count)]
        places: list[tuple[int, int]] = []
        for cell in row:
            overlaps = [overlap(cell, column) for column in self.columns]
            covered = [index for index, width in enumerate(overlaps) if width > 0] or [overlaps.index(max(overlaps))]
            places.append((covered[0], len(covered)))
        return self._spread(places) if row is self.rows[0] else places

    def _spread(self, places: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Widens top headers, such as years, that each stand over an equal group of columns."""
        corner = [place for place in places if not place[0]]
        groups = places[len(corner) :]
        width, rest = divmod(len(self.columns) - 1, len(groups) or 1)
        if groups and not rest and all((column - 1) // width == i for i, (column, _) in enumerate(groups)):
            return [*corner, *((1 + index * width, width) for index in range(len(groups)))]
        taken = {0, *(column for first, width in places for column in range(first, first + width))}
        # A centred header reaches only the middle ones of its columns.
        for index, (first, width) in enumerate(places):
            while first - 1 not in taken and first + width not in taken and 0 < first < len(self.columns) - width:
                first, width = first - 1, width + 2
                taken |= {first, first + width - 1}
            places[index] = first, width
        return places


def find_grids(boxes: list[TextBox]) -> Iterator[TextBox | Grid]:
    rows: list[GridRow] = []
    items = list(_rows(boxes))
    for item, following in zip(items, [*items[1:], None], strict=False):
        if isinstance(item, list):
            if rows and not _follows(rows[-1], item):
                yield from _grid_or_prose(rows)
                rows = []
            rows.append(item)
        elif rows and isinstance(following, list) and _is_inner_title(rows[-1], item, following):
            rows.append([GridCell([item])])
        else:
            yield from _grid_or_prose(rows)
            rows = []
            yield item
    yield from _grid_or_prose(rows)


def _is_beside(cell: Shape, box: Shape) -> bool:
    return box.left > cell.right and box.top < cell.bottom


def _rows(boxes: list[TextBox]) -> Iterator[TextBox | GridRow]:
    loose: list[TextBox] = []
    index = 0
    while index < len(boxes):
        if not (first := _take_first_cell(loose, boxes[index])):
            loose.append(boxes[index])
            index += 1
            continue
        yield from loose
        loose, row = [], [GridCell(first), GridCell([boxes[index]])]
        index += 1
        extent = Box(row)
        while index < len(boxes) and len(row) < _COLUMNS:
            box, cell = boxes[index], row[-1]
            if box.left > cell.right and box.top < extent.bottom and box.bottom > extent.top:
                row.append(GridCell([box]))
            elif _continues_cell(row, box, boxes[index + 1 : index + 2]):
                cell.boxes.append(box)
                cell.include(box)
            else:
                break
            extent.include(box)
            index += 1
        yield row
    yield from loose


def _take_first_cell(loose: list[TextBox], box: TextBox) -> list[TextBox]:
    """Removes the latest paragraphs that stand to the left of the box, if they are few enough for a cell."""
    if not loose or not _is_beside(loose[-1], box):
        return []
    count = 1
    while count < min(len(loose), _FIRST_CELL_PARAGRAPHS + 1):
        earlier = loose[-count - 1]
        if not _is_beside(earlier, box) or earlier.top > loose[-count].top:
            break
        count += 1
    cell = loose[-count:]
    if count > _FIRST_CELL_PARAGRAPHS or sum(len(part.text) for part in cell) > _FIRST_CELL_CHARACTERS:
        return []
    # A title with its text is a column beside the table.
    if count > 1 and cell[0].size > 1.1 * cell[1].size:
        return []
    del loose[-count:]
    return cell


def _continues_cell(row: GridRow, box: TextBox, following: list[TextBox]) -> bool:
    cell = row[-1]
    is_below = -box.size < box.top - cell.bottom < _CELL_GAP * box.size and box.size < 1.15 * cell.size
    is_within = box.left > row[-2].right and (overlap(cell, box) > 0 or box.left - cell.left < 4 * box.size)
    # Under a label that spans rows, the next row starts in this column.
    starts_row = any(_is_beside(box, other) and other.top > cell.bottom for other in following)
    return is_below and is_within and not starts_row


def _follows(row: GridRow, following: GridRow) -> bool:
    above, below = Box(row), Box(following)
    is_near = above.top < below.top < above.bottom + _ROW_GAP * below.size
    return is_near and overlap(above, below) > 0 and 0.7 < above.size / below.size < 1.4


def _is_inner_title(row: GridRow, box: TextBox, following: GridRow) -> bool:
    """A line such as "Scope 2" between two rows of amounts."""
    cell = [GridCell([box])]
    has_amounts = is_number(following[-1].text) and not following[-1].boxes[0].bold
    is_between = _follows(row, cell) and _follows(cell, following) and len(row) == len(following)
    return (
        has_amounts and is_between and len(box.lines) == 1 and not is_caption(box.text) and box.size < 1.1 * row[0].size
    )


def _grid_or_prose(rows: list[GridRow]) -> Iterator[TextBox | Grid]:
    if rows and _is_table(rows):
        yield Grid(rows)
    else:
        yield from (box for row in rows for cell in row for box in cell.boxes)


def _is_table(rows: list[GridRow]) -> bool:
    labels = [row[0].text for row in rows]
    if not any(len(label) <= NAME_CHARACTERS and not BULLET.match(label) for label in labels):
        return False
    if len(rows) == 1:
        label, value = rows[0][:2]
        is_level = abs(label.top - value.top) < label.size and 0.8 < label.size / value.size < 1.25
        is_pair = len(rows[0]) == 2 and label.right - label.left < 0.7 * (value.right - value.left)
        return is_level and has_letter(labels[0]) and (is_pair or all(is_number(cell.text) for cell in rows[0][1:]))
    # A chart's labels fall side by side too, but not in columns.
    aligned = sum(
        sum(any(overlap(cell, other) > 0 for other in row) for cell in following) >= min(2, len(row), len(following))
        or len(row) == len(following) == 2
        for row, following in pairwise(rows)
    )
    return 2 * aligned >= len(rows) - 1 and any(has_letter(cell.text) for row in rows for cell in row)
