import time

import lxml.etree
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esgscore.documents import (
    MAX_FILE_BYTES,
    Passage,
    decode,
    html_paragraphs,
    located_sentences,
    parse_document,
    read_document,
    split_sentences,
)
from esgscore.errors import InvalidInputError
from samples import FILLER, quick

FRENCH = "La sécheresse a coûté 3,5 % du PIB à l’État."


def read(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return split_sentences(read_document(path).paragraphs)


def parse(content, name="plan.html"):
    return parse_document(content.encode(), name).paragraphs


def scored(content, name="plan.html"):
    return [passage.scored_text for passage in parse(content, name)]


def test_training_reads_html_cell_by_cell():
    html = """<html><head><title>Hidden</title><style>p {}</style></head><body><!-- hidden -->
    <h1>Plan</h1><p><h3><a id="x"></a>Energy</h3></p><p>Cut CO<sub>2</sub> by 2.5%. Build
    <b>wind</b>&nbsp;farms.<script>hidden()</script></p>
    <H2>Water</H2><ul><li>Dams<ul><li>Small<br>ones</li></ul>and wells</li></ul>
    <table><tr><td>Pipes</td><td>1,200</td></tr></table></body></html><p>An appendix.</p>"""
    assert split_sentences(html_paragraphs(html)) == [
        Passage("Cut CO2 by 2.5%.", ("Plan", "Energy")),
        Passage("Build wind farms.", ("Plan", "Energy")),
        *(Passage(text, ("Plan", "Water")) for text in ("Dams", "Small ones", "and wells", "Pipes", "An appendix.")),
    ]


def test_training_keeps_a_row_name_and_a_typed_bullet():
    html = "<table><tr><td>Water</td><td>- Dig wells<sup>1</sup></td></tr></table>"
    assert html_paragraphs(html) == [Passage("Water"), Passage("- Dig wells1", row_name="Water")]


def test_bullets_are_scored_with_what_introduces_them():
    html = """<h1>Plan</h1><h2>Water</h2><ul><li>Dams<ul><li>Small ones</li></ul></li><li>Wells</li></ul>
    <p>Rain is scarce. To save water in the north, we will:</p><ol><li><p>meter farms</p></li></ol>"""
    assert scored(html) == [
        "Water: Dams",
        "Water – Dams: Small ones",
        "Water: Wells",
        "Rain is scarce. To save water in the north, we will:",
        "To save water in the north, we will: meter farms",
    ]


def test_a_row_of_numbers_is_one_passage_with_caption_headers_and_units():
    html = """<h1>Data</h1><p>Table 2. Emissions. By scope</p><table>
    <tr><th rowspan=2>Source</th><th rowspan=2>Unit</th><th colspan=2>Group</th></tr><tr><th>2022</th><th>2023</th></tr>
    <tr><td colspan=4>Direct</td></tr><tr><td>Fleet</td><td>kt</td><td>1,200</td><td>n/a</td></tr></table>"""
    text = "Table 2. Emissions. By scope – Source: Direct – Fleet – Unit: kt; Group 2022: 1,200; Group 2023: n/a"
    assert split_sentences(parse(html)) == [Passage(text, ("Data",), "Fleet", numeric=True)]


def test_a_table_without_a_caption_takes_its_lead_in():
    html = """<h2>Annex</h2><p>These cuts in emissions were approved:</p>
    <table><tr><td>Waste</td><td>47%</td></tr><tr><td>Shipping</td><td>✓</td></tr></table>"""
    assert scored(html)[1:] == [f"These cuts in emissions were approved: {row}" for row in ("Waste: 47%", "Shipping")]


def test_cells_keep_a_label_that_spans_rows():
    html = """<h2>Water</h2><table><tr><td rowspan=2>Actions</td><td><ul><li>Dig wells</li><li>Fix pipes</li></ul></td>
    </tr><tr><td>Meter farms</td></tr><tr><td>Budget</td><td>US$ 5,000</td></tr></table>"""
    assert scored(html) == [
        *(f"Water – Actions: {action}" for action in ("Dig wells", "Fix pipes", "Meter farms")),
        "Water: Budget: US$ 5,000",
    ]


def test_a_table_that_lays_out_the_page_keeps_its_headings():
    html = "<table><tr><td><h1>Water</h1><p>Wells ran dry.</p></td><td><p>Rain failed.</p></td></tr></table>"
    assert parse(html) == [Passage("Wells ran dry.", ("Water",)), Passage("Rain failed.", ("Water",))]


def test_menus_contents_and_note_numbers_go():
    html = """<nav>Home</nav><ul><li><a href="#water">Water</a></li></ul><h2>Contents</h2><p>Energy 4</p>
    <p>Waste ........ 9</p><h2>Water</h2><p>We saved 40 m<sup>3</sup> in 2020<sup>12</sup>.</p><p>17</p>"""
    assert parse(html) == [Passage("We saved 40 m³ in 2020.", ("Water",))]


def test_a_claim_set_as_a_heading_is_kept():
    html = "<h2>We have halved our emissions since 2019</h2><h2>Water</h2><p>Wells ran dry.</p>"
    assert scored(html) == ["We have halved our emissions since 2019", "Wells ran dry."]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_markdown(newline):
    text = "---\ntitle: x\n---\n# Water\nWells *ran*\n[dry](a.html).\n\n- Dams\n\n```\ncode\n```\n"
    table = "\n| Site | Use (m³) |\n|--|--|\n| Mill | 40 |\n"
    assert scored((text + table).replace("\n", newline), "plan.MD") == [
        "Wells ran dry.", "Water: Dams", "Water: Site: Mill – Use (m³): 40",
    ]  # fmt: skip


def test_text_mends_hyphens_and_chinese_lines():
    text = "A low-\ncarbon plan for vulner-\nable short-\nand long-term needs.\n\n海水\n上升。"
    assert scored(text, "plan.txt") == ["A low-carbon plan for vulnerable short- and long-term needs.", "海水上升。"]


@pytest.mark.parametrize(
    ("content", "text"), [("<!DOCTYPE html><p>Seas <b>rise</b>.", "Seas rise."), ("# If a <b> c", "# If a <b> c")]
)
def test_standard_input_is_text_unless_clearly_not(content, text):
    assert scored(content, "standard input") == [text]


PIECES = st.sampled_from([
    "Seas rise", ". ", "Dr. Rain", "海水。", "é", "😀", "12", " ", "\t", "\n", "\r\n", "\r", "\x0c", "\x85", "\u2028",
    "\xa0", "- ", "1. ", "\xad", "\u200b", "\x01", "\ufffe", "\ud800", "? ", '"', "re-\nuse", "\n• ",
])  # fmt: skip


@quick
@given(st.lists(PIECES, max_size=60).map("".join))
def test_spans_point_at_the_same_sentences(text):
    spans = [span for span, _ in located_sentences(text)]
    for (start, end), sentence in located_sentences(text):
        assert list(filter(str.isalnum, text[start:end])) == list(filter(str.isalnum, sentence.text))
    assert [edge for span in spans for edge in span] == sorted(edge for span in spans for edge in span)


def test_spans_are_offsets_into_the_untouched_text():
    assert [span for span, _ in located_sentences("  Seas\r\n rise. Ice melts.\r\n\r\n12\n\n海水上升。")] == [
        (2, 14),
        (15, 25),
        (33, 38),
    ]


def test_a_sentence_is_found_around_a_line_of_contents():
    text = "Seas will\nAnnex ........ 12\nrise."
    assert [(span, sentence.text) for span, sentence in located_sentences(text)] == [
        ((0, len(text)), "Seas will rise.")
    ]


def test_a_very_long_paragraph_splits_like_a_short_one():
    assert [sentence.text for sentence in split_sentences([Passage(f"{FRENCH} " * 1000)])] == [FRENCH] * 1000


TAGS = ["table", "tr", "td", "th", "td rowspan=3", "td colspan=99999", "caption", "thead", "li", "h2", "sup", "p"]
MARKUP = st.sampled_from([*(f"<{end}{tag}>" for tag in TAGS for end in ("", "/")), "Wells", "12", "&#xFFFE;", "&#1;"])


@quick
@given(st.lists(MARKUP, max_size=80).map("".join))
def test_any_markup_gives_text_that_xml_allows(markup):
    passages = parse(f"<p>Seas rise.</p>{markup}")
    assert passages[0] == Passage("Seas rise.")
    for passage in passages:
        lxml.etree.Element("cell").text = " ".join([passage.scored_text, passage.row_name, *passage.headings])


@pytest.mark.parametrize("piece", ["<table><tr><td>Wells", "<tr><td>Mill<td>12", "<ul><li>Dams:", "海水上升。"])
def test_time_grows_with_the_input(piece):
    def seconds(count):
        start = time.process_time()
        split_sentences(parse("<table>" + piece * count))
        return time.process_time() - start

    assert seconds(16_000) < 24 * max(seconds(2_000), 0.01)


def test_deep_nesting_loses_nothing(tmp_path):
    assert len(read(tmp_path, "deep.html", "<div>Unclosed." * 3000)) == 3000


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_mends_wrapped_lines_and_keeps_bullets_apart(tmp_path, newline):
    text = "Seas are\nrising. Dr. Rain agrees.\n \nWe will:\n- plant trees\n- build dykes\n\n海水上升。风险增加。"
    assert [passage.text for passage in read(tmp_path, "plan.txt", text.replace("\n", newline))] == [
        "Seas are rising.", "Dr. Rain agrees.", "We will:", "plant trees", "build dykes",
        "海水上升。", "风险增加。",
    ]  # fmt: skip


@pytest.mark.parametrize("name", ["plan.txt", "plan.html"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((FRENCH, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("El año próximo subirá el océano.", "cp1252"),
        ("公司今年大幅减少了温室气体排放。", "gbk"),
        ("公司今年大幅減少了溫室氣體排放。", "big5"),
    ],
)
def test_encodings(tmp_path, name, text, encoding):
    assert read(tmp_path, name, text.encode(encoding)) == [Passage(text)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("plan.odp", "Seas rise.", "save it as .pdf"),
        ("plan.pdf", "<html>Not found</html>", "not a PDF file; download it again"),
        ("plan.docx", b"\xd0\xcf\x11\xe0\xa1\xb1", "encrypted or old.*without a password"),
        ("plan.txt", "", "no text"),
        ("plan.html", "<p>12</p>", "no text"),
        ("plan.txt", b"\x81\xff\x8d", "save it as UTF-8"),
        ("plan.txt", b"PK\x03\x04\x14\x00\x00\x00word/document.xml", "damaged Word file"),
    ],
)
def test_unreadable_files_are_named(tmp_path, name, content, message):
    with pytest.raises(InvalidInputError, match=f"{name}: .*{message}"):
        read(tmp_path, name, content)


@quick
@given(st.integers(0, 300), st.sampled_from(["é", "CO₂", "–", "海"]))
def test_a_lone_accent_anywhere_in_utf_8_survives(position, word):
    text = FILLER * position + word + FILLER * (300 - position)
    assert decode(text.encode()) == text


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidInputError, match=r"gone\.pdf: cannot be opened"):
        read_document(tmp_path / "gone.pdf")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InvalidInputError, match="larger than 64 MiB"):
        split_sentences(read_document(tmp_path / "huge.txt").paragraphs)
