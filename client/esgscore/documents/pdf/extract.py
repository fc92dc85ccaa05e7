"""Gets each page's words from PDFium, or from OCR if the page is a picture."""

import ctypes
import math
import re
import threading
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from esgscore.documents.pdf import ocr
from esgscore.documents.pdf.lines import to_lines
from esgscore.documents.pdf.shapes import Line, Page, Word
from esgscore.documents.wording import raised_text, tidy
from esgscore.errors import InvalidInputError

MAX_PAGES = 2000
MAX_CHARACTERS = 20_000_000

# A scan can carry this many letters of real text: a stamp, a header.
_STAMP_LETTERS = 100
_TITLE_POINTS = 18
# This many shapes and no text are letters drawn as outlines.
_OUTLINE_SHAPES = 300
# Less text than this at an angle to the rest is an axis label, a side tab or a watermark.
_SIDEWAYS_CHARACTERS = 200
# PDFium puts U+FFFE for a hyphen that ends a line, and no break after it.
_TOKEN = re.compile(r"[^\s\ufffe]+\ufffe?")
_TRAILING_DIGITS = re.compile(r"\d[\d,]{0,8}(?=[.,;:)”’]{0,2}$)")
_BOLD = re.compile(rb"bold|black|heavy|demi|medi|-bd|-md|cmbx", re.IGNORECASE)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\ufffe": "-"})
# PDFium is not thread-safe, even across documents.
_PDFIUM = threading.Lock()


def read_pages(data: bytes) -> list[Page]:
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
            return _pages(document)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InvalidInputError("is an encrypted PDF; save a copy without the password") from None
        raise InvalidInputError("is a damaged PDF; download or export it again") from None


def _pages(document: pdfium.PdfDocument) -> list[Page]:
    if len(document) > MAX_PAGES:
        raise InvalidInputError(f"has {len(document):,} pages, more than {MAX_PAGES:,}; split it")
    pages, pictures, characters = [], [], 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as text:
            if (characters := characters + text.count_chars()) > MAX_CHARACTERS:
                raise InvalidInputError(f"unpacks to more than {MAX_CHARACTERS:,} characters; split it")
            words, height = _upright(_TextLayer(text).words(), page.get_bbox())
            pages.append(Page(index + 1, height, to_lines(words), tidy(document.get_page_label(index))))
            if _is_picture(page, words):
                pictures.append(pages[-1])
    for picture in pictures:
        with closing(document[picture.number - 1]) as page:
            # Among pages of text, a picture is usually a photograph.
            if 2 * len(pictures) >= len(pages) or ocr.looks_printed(page):
                _recognise(page, picture)
    return pages


def _recognise(source: pdfium.PdfPage, page: Page) -> None:
    lines = to_lines(ocr.read_words(source))
    page.lines = [line for line in page.lines if not _is_garbled(line.text)]
    page.is_unread = _count_letters(lines) <= _count_letters(page.lines)
    if not page.is_unread:
        page.lines, page.height = lines, source.get_height()


def _is_garbled(text: str) -> bool:
    """A font with no character map gives codes in place of letters."""
    return 2 * sum(not character.isprintable() for character in text) > len(text)


def _count_letters(pieces: list[Word] | list[Line]) -> int:
    return sum(character.isalpha() for piece in pieces for character in piece.text)


def _is_picture(page: pdfium.PdfPage, words: list[Word]) -> bool:
    """Whether the page shows something that its text layer does not hold."""
    sample = words[:_STAMP_LETTERS]
    if _is_garbled("".join(word.text for word in sample)):
        return True
    if (
        _count_letters(sample) > _STAMP_LETTERS
        or len(words) > len(sample)
        or any(w.size >= _TITLE_POINTS for w in words)
    ):
        return False
    objects = list(page.get_objects(max_depth=1))
    pictures = (item.get_bounds() for item in objects if item.type in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    share = area / max(page.get_width() * page.get_height(), 1)
    return share > 0.6 if words else share > 0.1 or len(objects) > _OUTLINE_SHAPES


def _upright(words: dict[int, list[Word]], box: tuple[float, float, float, float]) -> tuple[list[Word], float]:
    """Places the words from the top of the page, turned the way that most of them read, and gives its height."""
    left, bottom, right, top = box
    lengths = {turn: sum(len(word.text) for word in turned) for turn, turned in words.items()}
    turns = sorted(lengths, key=lambda turn: -lengths[turn]) or [0]
    height = right - left if turns[0] % 2 else top - bottom
    placed = []
    for rank, turn in enumerate(turns):
        if not rank or lengths[turn] > _SIDEWAYS_CHARACTERS:
            # Text at another angle follows as if on a sheet below.
            shift = (top, -left, -bottom, right)[turn] + rank * (right - left + top - bottom)
            placed += [Word(text, x0, x1, y + shift, size, bold) for text, x0, x1, y, size, bold in words.get(turn, [])]
    return placed, height


class _TextLayer:
    def __init__(self, text: pdfium.PdfTextPage) -> None:
        self._handle, count = text.raw, text.count_chars()
        self._text: str = text.get_text_range()
        if len(self._text) != count:
            # Indices must be PDFium's, which counts characters that the bulk call leaves out.
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            self._text = "".join("\ufffe" if code == 2 else chr(min(code, 0x10FFFF)) for code in codes)
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._font_name = ctypes.create_string_buffer(256)
        self._styles: dict[bytes, tuple[float, bool, int]] = {}

    def words(self) -> dict[int, list[Word]]:
        """The words by the quarter turns of their direction. Each ends in a space if one follows it."""
        words: dict[int, list[Word]] = {}
        before: Word | None = None
        for token in _TOKEN.finditer(self._text):
            first, last = token.start(), token.end() - 1
            size, bold, turn = self._style(first)
            left, baseline = self._origin(first, turn)
            text = token[0]
            if len(text) == 1 and not text.isprintable() and text != "\u00ad":
                text = "•"
            elif digits := _TRAILING_DIGITS.search(text, max(len(text) - 12, 0)):
                beside = (
                    before
                    if before and max(abs(left - before.right), abs(baseline - before.baseline)) < before.size
                    else None
                )
                text = self._without_note_number(text, first, digits.span(), beside)
            space = " " * (self._text[last + 1 : last + 2] not in ("\r", "\n"))
            word = Word(
                text.translate(_LIGATURES) + space, left, max(self._end(last, turn), left), baseline, size, bold
            )
            if before and not text:
                word = before._replace(text=before.text.rstrip() + space, right=word.right)
                words.get(turn, [word])[-1] = word
            else:
                words.setdefault(turn, []).append(word)
            before = word
        return words

    def _without_note_number(self, text: str, first: int, digits: tuple[int, int], before: Word | None) -> str:
        size, _, turn = self._style(first)
        host = before if before and before.size > 1.15 * size else None
        host_size, host_baseline = (host.size, host.baseline) if host else (size, self._origin(first, turn)[1])
        start, end = digits
        end = start + len(text[start:end].rstrip(","))
        raised = end
        while raised > start and self._style(first + raised - 1)[0] < 0.87 * host_size:
            if self._origin(first + raised - 1, turn)[1] > host_baseline - 0.15 * host_size:
                break
            raised -= 1
        if raised == end:
            return text
        lead = text[:raised] or (host.text.rstrip() if host else "")
        return text[:raised] + raised_text(lead, text[raised:end]) + text[end:]

    def _style(self, index: int) -> tuple[float, bool, int]:
        """A character's size in points, whether it is bold, and the quarter turns of its direction."""
        key = bytes(raw.FPDFText_GetTextObject(self._handle, index))
        if key not in self._styles:
            matrix = self._matrix
            raw.FPDFText_GetMatrix(self._handle, index, matrix)
            raw.FPDFText_GetFontInfo(self._handle, index, self._font_name, len(self._font_name), None)
            scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
            size = abs(raw.FPDFText_GetFontSize(self._handle, index)) * scale
            turn = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
            self._styles[key] = max(size, 1), bool(_BOLD.search(self._font_name.value)), turn
        return self._styles[key]

    def _origin(self, index: int, turn: int) -> tuple[float, float]:
        """Where a character starts: along its line, and down the lines."""
        raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        x, y = self._x.value, self._y.value
        return ((x, -y), (y, x), (-x, y), (-y, -x))[turn]

    def _end(self, index: int, turn: int) -> float:
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._handle, index, box)
        return float(box.right if not turn else (box.top, -box.left, -box.bottom)[turn - 1])
