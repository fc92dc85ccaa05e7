"""Reads Word files. It walks the XML, since python-docx skips tracked insertions, content controls and notes."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import lxml.etree

from esgscore.documents.model import MAX_SPAN, Block, Cell, Heading, Paragraph, Row, Table
from esgscore.documents.text import typed_paragraph
from esgscore.documents.wording import could_be_title, is_caption, numbering_depth, raised_text, tidy
from esgscore.errors import InvalidInputError

MAX_UNPACKED_BYTES = 64 * 2**20

Element = Any
# Bold lines rank below every heading style.
_BOLD_LEVEL = 10
_STYLE_DEPTH = 10
_SKIPPED = ("{*}del", "{*}moveFrom", "{*}Fallback", "{*}pPrChange", "{*}rPrChange")
_DAMAGE = (zipfile.BadZipFile, zlib.error, lxml.etree.XMLSyntaxError, EOFError, OSError, RuntimeError, ValueError)
_CHARACTERS = {"tab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}


def docx_blocks(data: bytes) -> list[Block]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = _read_parts(archive)
    except InvalidInputError:
        raise
    except _DAMAGE:
        raise InvalidInputError("is a damaged Word file; open it in Word and save it again") from None
    if "document" not in parts:
        raise InvalidInputError("is an archive but not a Word file; save it as DOCX or PDF")
    return list(_Reader(parts).blocks(parts["document"]))


def _read_parts(archive: zipfile.ZipFile) -> dict[str, Element]:
    pattern = re.compile(r"word/(document|styles|footnotes|endnotes)\d*\.xml")
    members = {match[1]: member for member in archive.infolist() if (match := pattern.fullmatch(member.filename))}
    if sum(member.file_size for member in members.values()) > MAX_UNPACKED_BYTES:
        raise InvalidInputError(f"unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB of text; split it")
    parser = lxml.etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    parts = {}
    for name, member in members.items():
        with archive.open(member) as file:
            # The size caps what is unpacked, even if the archive lies about it.
            parts[name] = lxml.etree.fromstring(file.read(member.file_size), parser)
        lxml.etree.strip_elements(parts[name], *_SKIPPED, lxml.etree.Entity)
    return parts


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Element, name: str) -> str:
    return next((str(value) for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _value(element: Element, path: str) -> str | None:
    """The setting at a path such as "pPr/pStyle", or None if it is absent."""
    found = element.find("{*}" + path.replace("/", "/{*}"))
    return None if found is None else _attribute(found, "val")


def _is_on(value: str | None) -> bool:
    return value not in (None, "0", "false", "off")


def _number(value: str | None, default: int) -> int:
    return min(int(value[:4]), MAX_SPAN) if value and value.isdecimal() else default


def _nearest(element: Element, *names: str) -> Iterator[Element]:
    """Descendants with these names, through wrappers such as links and content controls, but not through each other."""
    for child in element:
        if _name(child) in names:
            yield child
        else:
            yield from _nearest(child, *names)


@dataclass(frozen=True)
class _Format:
    style_name: str = ""
    # Word counts from 0, and 9 is body text.
    outline_level: int = 9
    bullet_depth: int = 0
    bold: bool = False

    def changed_by(self, element: Element) -> "_Format":
        """This format with the settings of a style or a paragraph."""
        depth = self.bullet_depth
        if (numbering := _value(element, "pPr/numPr/numId")) is not None:
            depth = 0 if numbering == "0" else _number(_value(element, "pPr/numPr/ilvl"), 0) + 1
        name, bold = (_value(element, "name") or self.style_name).lower(), _value(element, "rPr/b")
        level = int(name[-1]) - 1 if re.fullmatch(r"heading [1-9]", name) else self.outline_level
        level = _number(_value(element, "pPr/outlineLvl"), level)
        return _Format(name, level, depth, self.bold if bold is None else _is_on(bold))


class _Reader:
    def __init__(self, parts: dict[str, Element]) -> None:
        self._styles = {_attribute(style, "styleId"): style for style in _nearest(parts.get("styles", ()), "style")}
        self._formats: dict[str | None, _Format] = {}
        self._notes = {
            (f"{kind}Reference", _attribute(note, "id")): note
            for kind in ("footnote", "endnote")
            for note in _nearest(parts.get(f"{kind}s", ()), kind)
        }
        self._pending_notes: list[Element] = []

    def blocks(self, parent: Element) -> Iterator[Block]:
        for element in _nearest(parent, "p", "tbl"):
            block = None
            for block in self._content(element):
                yield block
            # Notes wait for the end of a list, which they would part from its lead-in.
            if not isinstance(block, Paragraph) or not (block.bullet_depth or block.text.endswith(":")):
                yield from self._take_notes()
        yield from self._take_notes()

    def _take_notes(self) -> list[Paragraph]:
        notes, self._pending_notes = self._pending_notes, []
        texts = (self._text(paragraph, False)[0] for note in notes for paragraph in _nearest(note, "p"))
        return [Paragraph(text) for text in texts if text]

    def _content(self, element: Element) -> Iterator[Block]:
        if _name(element) == "tbl":
            yield from self._table(element)
            return
        form = self._style(_value(element, "pPr/pStyle")).changed_by(element)
        text, bold = self._text(element, form.bold)
        if not text or form.style_name.startswith(("toc ", "table of figures")):
            pass
        elif form.style_name == "title":
            yield Heading(text, 0)
        elif form.outline_level < 9 and (could_be_title(text) or len(text) < 80):
            yield Heading(text, form.outline_level + 1)
        elif bold and could_be_title(text) and not is_caption(text) and _name(element.getparent()) != "tc":
            rank = numbering_depth(text) or (0 if text.isupper() else 5)
            yield Heading(text, _BOLD_LEVEL + rank + form.bullet_depth)
        else:
            yield typed_paragraph(text, form.bullet_depth)
        for box in _nearest(element, "txbxContent"):
            for boxed in _nearest(box, "p", "tbl"):
                yield from self._content(boxed)

    def _style(self, identifier: str | None, depth: int = 0) -> _Format:
        if identifier not in self._styles or depth > _STYLE_DEPTH:
            return _Format()
        if identifier not in self._formats:
            style = self._styles[identifier]
            self._formats[identifier] = self._style(_value(style, "basedOn"), depth + 1).changed_by(style)
        return self._formats[identifier]

    def _text(self, paragraph: Element, bold_style: bool) -> tuple[str, bool]:
        """Its text, and whether all of it is bold."""
        parts, all_bold = [""], True
        for run in _nearest(paragraph, "r"):
            text, settings = "", {}
            for child in run:
                name = _name(child)
                if name == "rPr":
                    settings = {_name(setting): setting for setting in child}
                elif name.endswith("noteReference"):
                    note = self._notes.pop((name, _attribute(child, "id")), None)
                    self._pending_notes += [] if note is None else [note]
                else:
                    text += (child.text or "") if name == "t" else _CHARACTERS.get(name, "")
            values = {
                name: _attribute(settings[name], "val") for name in ("b", "vanish", "vertAlign") & settings.keys()
            }
            if text and not _is_on(values.get("vanish")):
                parts.append(raised_text(parts[-1], text) if values.get("vertAlign") == "superscript" else text)
                if any(map(str.isalpha, text)):
                    all_bold &= _is_on(values["b"]) if "b" in values else bold_style
        return tidy("".join(parts)), all_bold

    def _table(self, element: Element) -> Iterator[Block]:
        rows: list[Row] = []
        # Word set up for Hebrew or Arabic stores even an English table from right to left.
        direction = -1 if _is_on(_value(element, "tblPr/bidiVisual")) else 1
        for row in _nearest(element, "tr"):
            cells: list[Cell] = []
            content: list[Block] = []
            column = _number(_value(row, "trPr/gridBefore"), 0)
            for cell in list(_nearest(row, "tc"))[::direction]:
                blocks = [block for child in _nearest(cell, "p", "tbl") for block in self._content(child)]
                content += blocks
                width = max(_number(_value(cell, "tcPr/gridSpan"), 1), 1)
                texts = [
                    b if isinstance(b, Paragraph) else Paragraph(b.text) for b in blocks if not isinstance(b, Table)
                ]
                cells.append(Cell(texts, column, width))
                column += width
            # A row that holds a table only lays out the page.
            if any(isinstance(block, Table) for block in content):
                yield from [Table(rows), *content]
                rows = []
            else:
                rows.append(Row(cells, _is_on(_value(row, "trPr/tblHeader"))))
        yield Table(rows)
