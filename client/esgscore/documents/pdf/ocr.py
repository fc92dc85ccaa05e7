"""Reads a page's picture with Tesseract, if it is installed."""

import math
import os
import re
import subprocess
from itertools import groupby
from statistics import median

import numpy as np
import pypdfium2 as pdfium

from esgscore.documents.pdf.shapes import Word
from esgscore.documents.wording import CHINESE

_LANGUAGES = ("eng", "fra", "spa", "chi_sim")
_DOTS_PER_INCH = 300
_MAX_PIXELS = 20_000_000
_THUMBNAIL_PIXELS = 700
_SECONDS_PER_PAGE = 120
# Out of 100. Photographs, stamps and signatures come out as lines of doubtful words.
_CONFIDENCE = 55
_CHINESE = re.compile(f"[{CHINESE}]")


def languages() -> list[str]:
    installed = _tesseract(["--list-langs"]).split()
    return [language for language in _LANGUAGES if language in installed]


def looks_printed(page: pdfium.PdfPage) -> bool:
    """Whether it is mostly of one shade with some ink on it, unlike a photograph or a blank sheet."""
    pixels = page.render(scale=_THUMBNAIL_PIXELS / max(*page.get_size(), 1), grayscale=True).to_numpy()
    contrast = np.abs(pixels - np.median(pixels))
    return bool((contrast < 24).mean() > 0.5 and (contrast > 64).mean() > 0.0005)


def read_words(page: pdfium.PdfPage) -> list[Word]:
    """Nothing if Tesseract is missing or fails, which leaves the page unread."""
    if not (installed := languages()):
        return []
    scale = min(_DOTS_PER_INCH / 72, math.sqrt(_MAX_PIXELS / max(page.get_width() * page.get_height(), 1)))
    pixels = page.render(scale=scale, grayscale=True).to_numpy()
    picture = b"P5 %d %d 255\n" % (pixels.shape[1], pixels.shape[0]) + pixels.tobytes()
    options = ["-l", "+".join(installed), "--dpi", str(round(72 * scale)), "-c", "tessedit_create_tsv=1"]
    return _words(_tesseract(["stdin", "stdout", *options], picture), scale)


def _tesseract(arguments: list[str], picture: bytes = b"") -> str:
    # Its threads spin, and make it many times slower on a busy machine.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    try:
        return subprocess.run(
            ["tesseract", *arguments],
            input=picture,
            capture_output=True,
            check=True,
            env=environment,
            timeout=_SECONDS_PER_PAGE,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.SubprocessError):
        return ""


def _words(table: str, scale: float) -> list[Word]:
    # Columns 2 to 4 name a word's line, 6 to 9 are its box, 10 is the confidence and 11 the text.
    rows = [row for line in table.splitlines()[1:] if len(row := line.split("\t")) == 12 and row[11].strip(" |")]
    lines = [list(line) for _, line in groupby(rows, key=lambda row: row[2:5])]
    lines = [line for line in lines if median(float(row[10]) for row in line) >= _CONFIDENCE]
    if not lines:
        return []
    heights = [max(int(row[9]) for row in line) for line in lines]
    usual = median(heights)
    words = []
    for line, height in zip(lines, heights, strict=True):
        # Heights vary with the letters, so only a clear difference is another type size.
        is_larger = min(int(row[9]) for row in line) > 0.9 * usual and height > 1.3 * usual
        size = 1.1 * (height if is_larger else usual) / scale
        baseline = median(int(row[7]) + int(row[9]) for row in line) / scale
        for row in line:
            left, text = int(row[6]) / scale, row[11].strip("|")
            space = "" if _CHINESE.match(text[-1]) else " "
            words.append(Word(text + space, left, left + int(row[8]) / scale, baseline, size, False))
    return words
