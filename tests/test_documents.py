import pytest
from hypothesis import given
from hypothesis import strategies as st

from esgscore.documents import MAX_FILE_BYTES, Passage, decode, read_sentences
from esgscore.errors import InvalidInputError
from samples import FILLER, quick

FRENCH = "La sécheresse a coûté 3,5 % du PIB à l’État."


def read(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sentences(path)


def test_html_gives_sentences_under_their_headings(tmp_path):
    html = """<html><head><title>Hidden</title><style>p {}</style></head><body><!-- hidden -->
    <h1>Plan</h1><p><h3><a id="x"></a>Energy</h3></p><p>Cut CO<sub>2</sub> by 2.5%. Build
    <b>wind</b>&nbsp;farms.<script>hidden()</script></p>
    <H2>Water</H2><ul><li>Dams<ul><li>Small<br>ones</li></ul>and wells</li></ul>
    <table><tr><td>Pipes</td><td>1,200</td></tr></table></body></html><p>An appendix.</p>"""
    assert read(tmp_path, "plan.HTML", html) == [
        Passage("Cut CO2 by 2.5%.", ("Plan", "Energy")),
        Passage("Build wind farms.", ("Plan", "Energy")),
        *(Passage(text, ("Plan", "Water")) for text in ("Dams", "Small ones", "and wells", "Pipes", "An appendix.")),
    ]


def test_deep_nesting_loses_nothing(tmp_path):
    assert len(read(tmp_path, "deep.html", "<div>Unclosed." * 3000)) == 3000


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_mends_wrapped_lines_and_keeps_bullets_apart(tmp_path, newline):
    text = "Seas are\nrising. Dr. Rain agrees.\n \nWe will:\n- plant trees\n- build dykes\n\n海水上升。风险增加。"
    assert [passage.text for passage in read(tmp_path, "plan.txt", text.replace("\n", newline))] == [
        "Seas are rising.", "Dr. Rain agrees.", "We will:", "- plant trees", "- build dykes",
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
        ("plan.pdf", "%PDF", "save it as .html"),
        ("plan.txt", "", "no text"),
        ("plan.html", "<p>12</p>", "no text"),
        ("plan.txt", b"\x81\xff\x8d", "save it as UTF-8"),
        ("plan.txt", b"PK\x03\x04\x14\x00\x00\x00word/document.xml", "save it as UTF-8"),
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


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InvalidInputError, match="larger than 64 MiB"):
        read_sentences(tmp_path / "huge.txt")
