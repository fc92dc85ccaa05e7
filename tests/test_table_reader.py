import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esgscore import InvalidInputError
from esgscore.table_reader import read_table
from samples import quick

ROWS = [{"text": "Drought, again; «sécheresse»", "label": "risk"}, {"text": "NA", "label": ""}]


def _read(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return [row.cells for row in read_table(path, ["text", "label"])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"Drought, again; «sécheresse»",risk\nNA,\n',
        'Labels, "March\r\n\r\n Text ;LABEL\r\n"Drought, again; «sécheresse»"; risk\r\n;\r\nNA\r\n',
        "sep=|\nlabel|text\nrisk|Drought, again; «sécheresse»\nlabel|text\n|NA",
        "text\tlabel\t\nDrought, again; «sécheresse»\trisk\t\nNA\t\t\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, content, encoding):
    assert _read(tmp_path / "t.CSV", content, encoding) == ROWS


def test_json_lines_and_workbooks(tmp_path):
    lines = json.dumps({"TEXT": ROWS[0]["text"], "label": ["risk"]}) + '\n\n{"text": "NA", "label": null}\n'
    assert _read(tmp_path / "t.jsonl", lines) == ROWS

    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Labels"], [], ["Text", "Label"], *(list(row.values()) for row in ROWS)):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", ["text", "label"]) == [(4, ROWS[0]), (5, ROWS[1])]


def test_other_columns_keep_their_names_and_a_lone_column_its_commas(tmp_path):
    assert _read(tmp_path / "t.csv", ",ID,Text,label,ID,,Day\n,1,a,b,2,3,4") == [
        {"ID": "1", "text": "a", "label": "b", "ID_5": "2", "column_6": "3", "Day": "4"}
    ]
    (tmp_path / "t.csv").write_text('Text\nFloods, again; worse\n"Rain,\nhail"')
    assert [row.cells["text"] for row in read_table(tmp_path / "t.csv", ["text"])] == [
        "Floods, again; worse",
        "Rain,\nhail",
    ]


@quick
@given(st.lists(st.text('ab ,;|\t"\né', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, texts, separator):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([("text", "label"), *((text, "x") for text in texts)])
    rows = _read(tmp_path_factory.mktemp("table") / "t.csv", buffer.getvalue())
    assert [row["text"] for row in rows] == [text.strip() for text in texts]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "sentence,label\na,b", "no header row with the columns text, label"),
        ("t.csv", "text,label,Text\na,b,c", "two columns named text"),
        ("t.csv", "text,label\nFloods, again,risk", "row 2 has more cells"),
        ("t.csv", "text,label,\nFloods, again,risk", "row 2 has more cells"),
        ("t.csv", 'text,label\n"Floods,risk\nRain,risk', "unclosed quote"),
        ("t.csv", "text,label\n,\n", "no rows"),
        ("t.jsonl", '{"text": "a", "label": "b"}\n[1]', "line 2 is not a JSON object"),
        ("t.xlsx", "text,label", "no XLSX workbook"),
        ("t.parquet", "text,label", "no Parquet file"),
        ("t.xls", "", "save it as .csv"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, name, content, message):
    with pytest.raises(InvalidInputError, match=f"{name}: .*{message}"):
        _read(tmp_path / name, content)
