import random
import shutil
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from esgscore.documents import Passage, parse_document, split_sentences
from esgscore.documents.pdf import extract
from esgscore.errors import InvalidInputError
from pdfs import BOLD, CHINESE, pdf, picture, row, scan, text
from samples import SENTENCES, quick

PROSE = [
    text(60, 200, "Cyclones destroyed a fifth of the homes on the island.\nThe harbour was rebuilt within a year.")
]
LEFT = """The utility will close its last coal plant and
connect two offshore wind farms to the vulner-
able northern grid, which serves most of the"""
RIGHT = """coastal towns and has failed in each of the
last three storms. Repairs took a month and
cost a tenth of the yearly budget."""
COLUMNS = f"{LEFT}\n{RIGHT}".replace("-\n", "").replace("\n", " ")


def read(*pages, **options):
    return parse_document(pdf(*pages, **options), "plan.pdf").paragraphs


def scored(*pages, **options):
    return [passage.scored_text for passage in read(*pages, **options)]


@pytest.fixture
def no_tesseract(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.parametrize("turned", [False, True])
def test_columns_are_read_in_order_whichever_was_drawn_first(turned):
    page = [text(320, 200, RIGHT), text(60, 200, LEFT), text(60, 170, "Energy", 16)]
    assert read(page, turned=turned) == [Passage(COLUMNS, ("Energy",), page=1)]


def test_columns_drawn_a_line_of_each_in_turn():
    pairs = enumerate(zip(LEFT.split("\n"), RIGHT.split("\n"), strict=True))
    assert scored([cell for n, pair in pairs for cell in row(200 + 12 * n, *pair, lefts=(60, 320))]) == [COLUMNS]


def test_a_sentence_crosses_pages_past_footnotes_and_cites_where_it_starts():
    def margins(number):
        return [text(60, 40, "National Plan 2030", 8), text(60, 810, f"Ministry of Water | {number}", 8)]

    first = [*margins(11), text(60, 640, LEFT), text(60, 720, "See the annex.", 7)]
    sentences = split_sentences(read(first, [*margins(12), text(60, 130, RIGHT)]))
    assert [(sentence.text, sentence.page, sentence.printed_page) for sentence in sentences] == [
        (COLUMNS[: COLUMNS.index(" Repairs")], 1, "11"),
        ("Repairs took a month and cost a tenth of the yearly budget.", 2, "12"),
        ("See the annex.", 1, "11"),
    ]


def test_a_printed_number_is_given_only_where_it_differs():
    passages = read(*([*PROSE, text(290, 810, f"Page {number} of 2")] for number in (1, 2)))
    assert {(passage.page, passage.printed_page) for passage in passages} == {(1, ""), (2, "")}


@pytest.mark.parametrize("leader", ["", "." * 40])
def test_a_table_of_contents_goes(leader):
    entries = enumerate(["Energy", "Water and waste", "Finance", "Annex"])
    contents = [cell for n, title in entries for cell in row(200 + 16 * n, title + leader, str(n + 2), lefts=(60, 500))]
    assert read([text(60, 170, "Contents", 16), *contents], PROSE) == read([], PROSE)


def test_headings_nest_by_size_and_number():
    titles = [
        text(60, 120, "Actions", 18),
        text(60, 150, "2 Coasts", font=BOLD),
        text(60, 175, "2.1 Storms", font=BOLD),
    ]
    later = [text(60, 260, "3 Farms", font=BOLD), text(60, 280, "Herders lost stock.")]
    passages = read([*titles, *PROSE, *later])
    assert (passages[0].headings, passages[-1].headings) == (
        ("Actions", "2 Coasts", "2.1 Storms"),
        ("Actions", "3 Farms"),
    )


def test_bullets_in_a_table_keep_their_row_label_across_pages():
    first = [
        text(200, 600, "WATER", font=BOLD),
        *row(620, "Gaps", "Financing."),
        *row(640, "Short term\nactions", "• Reuse water (storage,\n  treatment)\n• Map aquifers"),
    ]
    second = [text(220, 130, "• Meter farms"), *row(150, "Budget", "US$ 5,000")]
    assert [(passage.scored_text, passage.row_name, passage.page) for passage in read(first, second)] == [
        ("WATER – Gaps: Financing.", "Gaps", 1),
        ("WATER – Short term actions: Reuse water (storage, treatment)", "Short term actions", 1),
        ("WATER – Short term actions: Map aquifers", "Short term actions", 1),
        ("WATER – Short term actions: Meter farms", "Short term actions", 2),
        ("WATER: Budget: US$ 5,000", "Budget", 2),
    ]


def test_rows_keep_caption_and_headers_across_pages():
    first = [
        text(60, 600, "Table 1: Emissions (kt)"),
        *row(615, "Source", "2022", "2023", font=BOLD),
        *row(630, "Fleet", "1,200", "900"),
        *row(645, "Boilers", "", "15"),
    ]
    passages = read(first, row(130, "Flights", "7.5", "-"))
    assert [(passage.text, passage.page, passage.numeric) for passage in passages] == [
        ("Table 1: Emissions (kt) – Source: Fleet – 2022: 1,200; 2023: 900", 1, True),
        ("Table 1: Emissions (kt) – Source: Boilers – 2023: 15", 1, True),
        ("Table 1: Emissions (kt) – Source: Flights – 2022: 7.5; 2023: -", 2, True),
    ]


def test_a_long_table_loses_no_row_to_the_margins():
    def page(first):
        cells = [row(55 + 15 * n, f"Site {first + n}", str(n), "7") for n in range(50)]
        return [*row(40, "Site", "Water (m3)", "Waste (t)", font=BOLD), *(cell for line in cells for cell in line)]

    assert scored(page(0), page(50), page(100)) == [
        f"Site: Site {n} – Water (m3): {n % 50}; Waste (t): 7" for n in range(150)
    ]


def test_chart_numbers_and_note_numbers_go():
    chart = [text(60, 300, "300\n200\n100"), *row(350, "2020", "2021", "2022"), *row(320, "", "12%", "0.5M")]
    note = [text(60, 420, "Floods came in 2019"), text(151.2, 416, "12", 6), text(158, 420, ".")]
    assert scored([*chart, *note]) == ["Floods came in 2019."]


def test_chinese_lines_join_without_spaces():
    page = [
        text(60, 170, "气候风险", 16, CHINESE),
        text(60, 200, "公司今年大幅减少了温室\n气体排放。风险增加。", font=CHINESE),
    ]
    assert split_sentences(read(page)) == [
        Passage(sentence, ("气候风险",), page=1) for sentence in ("公司今年大幅减少了温室气体排放。", "风险增加。")
    ]


@quick
@given(
    st.lists(st.sampled_from([s for s in SENTENCES if s.endswith(".")]), min_size=1, max_size=25), st.integers(3, 12)
)
def test_prose_survives_any_column_and_page_breaks(sentences, height):
    lines = textwrap.wrap(" ".join(sentences), 45)
    columns = ["\n".join(lines[start : start + height]) for start in range(0, len(lines), height)]
    pages = [row(200, *columns[start : start + 2], lefts=(60, 320)) for start in range(0, len(columns), 2)]
    assert [sentence.text for sentence in split_sentences(read(*pages))] == sentences


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_a_scan_is_read_by_ocr():
    document = parse_document(pdf([scan([text(60, 200, f"{LEFT}\n{RIGHT}", 12)])]), "scan.pdf")
    assert (document.paragraphs, document.unread_pages) == ([Passage(COLUMNS, page=1)], [])


@pytest.mark.parametrize("stamp", [[], [text(60, 810, "Scanned at the front desk")]])
def test_a_scan_without_tesseract_is_refused(no_tesseract, stamp):
    with pytest.raises(InvalidInputError, match=r"plan\.pdf: is a scan, and Tesseract is missing; install"):
        read([scan(PROSE), *stamp])


def test_scanned_pages_are_reported_but_not_blank_ones_or_photographs(no_tesseract):
    photograph = picture(Image.linear_gradient("L"))
    assert parse_document(pdf(PROSE, [scan(PROSE)], [], [photograph], PROSE), "plan.pdf").unread_pages == [2]


def test_content_decides_the_format():
    assert parse_document(pdf(PROSE), "plan.txt") == parse_document(pdf(PROSE), "standard input")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pdf(PROSE, encrypt="secret"), "encrypted PDF; save a copy"),
        (pdf(PROSE)[:300], "damaged PDF; download"),
        (pdf([]), "no text"),
        (pdf(*[[]] * (extract.MAX_PAGES + 1)), "2,001 pages, more than 2,000; split"),
    ],
    ids=["encrypted", "cut", "blank", "long"],
)
def test_refusals(data, message):
    with pytest.raises(InvalidInputError, match=f"plan.pdf: .*{message}"):
        parse_document(data, "plan.pdf")


def test_too_much_text_is_refused(monkeypatch):
    monkeypatch.setattr(extract, "MAX_CHARACTERS", 100)
    with pytest.raises(InvalidInputError, match="unpacks to more than 100 characters"):
        read(PROSE, PROSE)


@quick
@given(st.integers(0, 10**6))
def test_scattered_text_loses_no_sentence(seed):
    chance = random.Random(seed)
    pieces = ["12", "•", "• Dams", "Total", "of the", "a)", "4.1", "Table 1", "wind-", "Energy use", "-"]
    scattered = [
        text(
            chance.randrange(20, 500, 40),
            chance.randrange(300, 420, 12),
            chance.choice(pieces),
            chance.choice([6, 10, 14]),
        )
        for _ in range(60)
    ]
    assert "Cyclones destroyed a fifth" in scored([*PROSE, *scattered[:30]], scattered[30:])[0]
