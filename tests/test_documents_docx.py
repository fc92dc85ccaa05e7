import io
import zipfile

import docx
import pytest
from docx.enum.table import WD_TABLE_DIRECTION

from esgscore.documents import Passage, parse_document
from esgscore.documents.docx import MAX_UNPACKED_BYTES
from esgscore.errors import InvalidInputError

NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def read(document, name="plan.docx"):
    document.save(file := io.BytesIO())
    return parse_document(file.getvalue(), name).paragraphs


def archive(**parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        for name, xml in parts.items():
            package.writestr(f"word/{name}.xml", f"<w:{name} {NAMESPACE}>{xml}</w:{name}>")
    return file.getvalue()


def run(text, settings=""):
    return f"<w:r><w:rPr>{settings}</w:rPr><w:t>{text}</w:t></w:r>"


@pytest.mark.parametrize("name", ["plan.docx", "plan.pdf", "standard input"])
def test_headings_and_bullets(name):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Running header"
    document.add_paragraph("Water\t4", document.styles.add_style("toc 1", 1))
    document.add_heading("Plan")
    document.add_paragraph().add_run("Water").bold = True
    document.add_paragraph("Wells ran dry.")
    document.add_paragraph("Dams", "List Bullet")
    assert read(document, name) == [
        Passage("Wells ran dry.", ("Plan", "Water")),
        Passage("Dams", ("Plan", "Water"), context="Water"),
    ]


def test_merged_cells_keep_their_headers_and_labels():
    document = docx.Document()
    document.add_paragraph("Table 1: Water (m³)", "Caption")
    table = document.add_table(4, 3)
    grid = [["Site", "Use", ""], ["", "2022", "2023"], ["Mill", "40", "35"], ["", "4", "3"]]
    for cells, texts in zip(table.rows, grid, strict=True):
        for cell, text in zip(cells.cells, texts, strict=True):
            cell.text = text
    table.cell(0, 1).merge(table.cell(0, 2))
    table.cell(2, 0).merge(table.cell(3, 0))
    assert [passage.text for passage in read(document)] == [
        "Table 1: Water (m³) – Site: Mill – Use 2022: 40; Use 2023: 35",
        "Table 1: Water (m³) – Site: Mill – Use 2022: 4; Use 2023: 3",
    ]


def test_a_table_stored_from_right_to_left():
    document = docx.Document()
    table = document.add_table(1, 2)
    table.table_direction = WD_TABLE_DIRECTION.RTL
    table.cell(0, 0).text, table.cell(0, 1).text = "Energy and waste", "Sectors"
    assert read(document) == [Passage("Energy and waste", row_name="Sectors", context="Sectors")]


def test_tracked_changes_controls_boxes_and_notes():
    changed = f"<w:del>{run('rose')}</w:del><w:ins>{run('fell')}</w:ins>{run('x', '<w:vanish/>')}"
    box = f"<w:r><w:pict><w:txbxContent><w:p>{run('Boxed.')}</w:p></w:txbxContent></w:pict></w:r>"
    note = '<w:r><w:footnoteReference w:id="2"/></w:r>'
    body = f"<w:sdt><w:sdtContent><w:p>{run('Emissions ')}{changed}{run('.')}{note}{box}</w:p></w:sdtContent></w:sdt>"
    data = archive(document=body, footnotes=f'<w:footnote w:id="2"><w:p>{run("By a tenth.")}</w:p></w:footnote>')
    assert parse_document(data, "plan.docx").paragraphs == list(
        map(Passage, ["Emissions fell.", "Boxed.", "By a tenth."])
    )


@pytest.mark.parametrize(
    ("part", "xml", "repeats", "message"),
    [
        ("document", "<w:p>", 1, "damaged Word file; open it"),
        ("document", "<w:p/>", 1, "no text"),
        ("workbook", "", 1, "not a Word file"),
        ("document", " ", MAX_UNPACKED_BYTES, "unpacks to more than 64 MiB"),
    ],
)
def test_refusals(part, xml, repeats, message):
    with pytest.raises(InvalidInputError, match=f"plan.docx: .*{message}"):
        parse_document(archive(**{part: xml * repeats}), "plan.docx")
