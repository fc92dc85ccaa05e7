"""What the wording of a line says about its role, and how broken lines join, in EN, FR, ES and ZH."""

import re
from collections.abc import Iterable

# Control characters, invisible ones, and the rest of what XML forbids.
UNWANTED = r"\x00-\x08\x0e-\x1b\x7f-\x9f\u00ad\u200b\ufeff\ud800-\udfff\ufffe\uffff"
CHINESE = r"\u3000-\u303f\u3400-\u9fff\uff00-\uffef"
# A longer text is content, and names nothing.
NAME_CHARACTERS = 160

PAGE_NUMBER = r"(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
CONTENTS_TITLE = re.compile(
    r"(table of )?contents?|list of (tables|figures|boxes)|sommaire|table des matières|liste des (tableaux|figures)"
    r"|[íi]ndice( general| de \w+)?|(tabla de )?contenidos?|目\s*[录錄]",
    re.IGNORECASE,
)
_CONTENTS_ENTRY = re.compile(rf"(?:(?:[.·_] ?){{4}}|…{{2}}) ?{PAGE_NUMBER}$", re.IGNORECASE)
TABLE_CAPTION = re.compile(r"(?:table|tableau|tabla|cuadro|表)\s*(?:[A-Z]?\d|[IVX]+\b)", re.IGNORECASE)
FIGURE_CAPTION = re.compile(r"(?:fig(?:ure|ura|\.)|chart|graphique|gr[áa]fic[oa]|[图圖])\s*\d|source ?:|fuente:", re.I)
# Word's bullets reach a PDF as private-use characters.
BULLET = re.compile(
    r"[•●○◦▪■□◆◇►▶➢➤✓✔❖‣⁃\ue000-\uf8ff]\s*|[-–—*·]\s+"
    r"|(?:\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})\)|(?:\d{1,2}|[a-z]|[ivx]{2,4})\.)\s+"
    r"|(?:（[\d一二三四五六七八九十]{1,3}）|\d{1,2}、)\s*"
)
# No sentence ends in one of these.
SHORT_LINK = re.compile(r"the|an?|as|of|to|in|by|for|and|with|is|les?|la|des?|du|et|à|el|l[oa]s|del|y|en")

_UNWANTED = re.compile(f"[{UNWANTED}]")
_CHINESE = re.compile(f"[{CHINESE}]")
_FINISHED = re.compile(r"[.!?:;。！？：；][\s\"'”’»)\]）]*$")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_UNIT = (
    r"(?:[kmgt]?(?:wh?|t|g)|[km]?m[23²³]?|ha|[kmg]?t? ?co[2₂][- ]?(?:eq?)?|tonnes?|bn|[mb]illi[oó]n\w{0,2}|[万亿吨元]+)"
)
_NUMBER = re.compile(
    rf"[-–−+<>≤≥~≈(\s]*(?:[A-Z]{{0,3}} ?[$€£¥]|USD|EUR)? ?\d[\d\s.,'’/–%-]*{_UNIT}?[)*†\s]*", re.IGNORECASE
)
_NO_VALUE = re.compile(r"[-–—.]+|n[/.]?[ad]\.?|N[/\\.]?[AD]\.?|NE|NO|IE")
_PREFIXES = {"non", "low", "net", "self", "well"}
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def tidy(text: str) -> str:
    return " ".join(_UNWANTED.sub("", text).split())


def has_letter(text: str) -> bool:
    return any(character.isalpha() for character in text)


def count_words(text: str) -> int:
    return len(_CHINESE.sub(" ", text).split()) + len(_CHINESE.findall(text)) // 2


def is_finished(text: str) -> bool:
    return bool(_FINISHED.search(text[-6:]))


def could_be_title(text: str) -> bool:
    return len(text) <= NAME_CHARACTERS and has_letter(text) and not text.endswith((".", ",", ";", "。", "，", "；"))


def is_caption(text: str) -> bool:
    return bool(TABLE_CAPTION.match(text) or FIGURE_CAPTION.match(text))


def is_contents_entry(text: str) -> bool:
    return bool(_CONTENTS_ENTRY.search(text[-20:]))


def is_number(text: str) -> bool:
    """Whether it is an amount, or a table's sign for a missing one."""
    return len(text) <= 40 and bool(_NUMBER.fullmatch(text) or _NO_VALUE.fullmatch(text))


def has_words(text: str) -> bool:
    """False for page numbers, tick marks and a chart's loose values."""
    return len(text) > 1 and has_letter(text) and not is_number(text)


def numbering_depth(title: str) -> int:
    """2 for "4.1 Energy", and 0 for a title with no number."""
    number = re.match(r"\d{1,2}(?:\.\d{1,2})*(?!\d)", title)
    return number[0].count(".") + 1 if number else 0


def raised_text(before: str, raised: str) -> str:
    """What to keep of a superscript: powers and ordinals, but not the number of a footnote."""
    if not re.fullmatch(r"[\d,\[\] ]+", raised):
        return raised
    if re.search(r"(?<![^\W\d])(?:[kc]?m|ft)$", before[-4:]) and raised.strip() in ("2", "3"):
        return raised.translate(_SUPERSCRIPTS)
    if re.search(r"(?<![\d.,])10$", before[-3:]):
        return raised.translate(_SUPERSCRIPTS)
    return raised if before.endswith(("CO", "CH")) else " " * raised.endswith(" ")


class LineJoiner:
    """Joins wrapped lines. The document's other words tell "vulner-able" from "low-carbon"."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        rejoined: list[str] = []
        head = ""
        for line in lines:
            words = _WORD.findall(line.lower())
            if head and words:
                rejoined.append(head + words.pop(0))
            head = words.pop() if words and line.endswith(("-", "\u00ad")) else ""
            self._words.update(words)
        self._breaks_words = not self._words.isdisjoint(rejoined)

    def ending(self, line: str, following: str) -> str:
        """The line as it must end for the following one to be appended."""
        if line.endswith("\u00ad"):
            return line[:-1]
        if line.endswith("-") and line[-2:-1].isalnum():
            return self._hyphen_ending(line, following)
        return line if _CHINESE.match(line[-1:]) and _CHINESE.match(following) else f"{line} "

    def _hyphen_ending(self, line: str, following: str) -> str:
        first, second = _WORD.findall(line[-40:].lower()), _WORD.match(following.lower())
        if not (first and second and line[-2].isalpha()):
            return line
        head, tail = first[-1], second[0]
        if head + tail in self._words:
            return line[:-1]
        if tail in ("and", "or", "et", "ou", "y"):
            return f"{line} "
        # In a document that never breaks words, one whole word before the hyphen is evidence enough.
        tail_is_word = tail in self._words or (len(tail) > 4 and not self._breaks_words)
        is_compound = f"{head}-{tail}" in self._words or (
            min(len(head), len(tail)) > 2 and head in self._words and tail_is_word
        )
        changes_case = following[0].isupper() != line[-2].isupper()
        return line if is_compound or changes_case or head in _PREFIXES else line[:-1]

    def pieces(self, lines: list[str]) -> list[str]:
        return [*map(self.ending, lines[:-1], lines[1:]), *lines[-1:]]
