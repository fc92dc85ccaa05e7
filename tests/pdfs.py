"""Builds small PDFs. Places are in points from the top left of an A4 page."""

import io
from functools import partial

import pypdfium2
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

WIDTH, HEIGHT = 595, 842
BOLD, CHINESE = "Helvetica-Bold", "STSong-Light"
pdfmetrics.registerFont(UnicodeCIDFont(CHINESE))


def pdf(*pages, turned=False, **options):
    """Each page is a list of drawings."""
    file = io.BytesIO()
    canvas = Canvas(file, pagesize=(HEIGHT, WIDTH) if turned else (WIDTH, HEIGHT), **options)
    for page in pages:
        if turned:
            canvas.translate(HEIGHT, 0)
            canvas.rotate(90)
        for draw in page:
            draw(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def text(left, top, lines, size=10, font="Helvetica"):
    def draw(canvas):
        canvas.setFont(font, size)
        for index, line in enumerate(lines.split("\n")):
            canvas.drawString(left, HEIGHT - top - 1.2 * size * index, line)

    return draw


def row(top, *cells, lefts=(60, 220, 320, 420), font="Helvetica"):
    return [text(left, top, cell, font=font) for left, cell in zip(lefts, cells, strict=False) if cell]


def picture(image):
    return partial(Canvas.drawImage, image=ImageReader(image), x=0, y=0, width=WIDTH, height=HEIGHT)


def scan(page):
    return picture(pypdfium2.PdfDocument(pdf(page))[0].render(scale=2, grayscale=True).to_pil())
