from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from esgscore_server.bundle import find_bundles
from esgscore_server.cache import Cache
from esgscore_server.windows import Windower
from samples import FILLER, SENTENCES, quick


@pytest.fixture(scope="module", params=["topics", "claims"])
def tokenizers(request):
    """Ours, and the library's own reading of the same file."""
    cache = Cache()
    path = cache.folder / cache.prepared(*find_bundles(tasks=[request.param])).tokenizer
    library = Tokenizer.from_file(str(path))
    library.no_truncation()
    library.no_padding()
    return Windower(path), library


@quick
@given(
    st.lists(st.sampled_from(["drought", " ", "\n", "é", "气候", "🌍", "3.5%", FILLER]), max_size=60),
    st.integers(16, 40),
)
def test_windows_cover_every_token_and_overlap(tokenizers, parts, size):
    windower, library = tokenizers
    text = "a " + "".join(parts)
    tokens, windows = library.encode(text, add_special_tokens=False).ids, windower.windows(text, size)
    assert {len(window.tokens) for window in windows} == {min(size, len(tokens))}
    assert (windows[0].tokens, windows[-1].tokens) == (tokens[:size], tokens[-size:])
    assert windows[0].start == 0
    assert len(text.rstrip()) <= windows[-1].end <= len(text)
    assert all(before.start <= after.start < before.end for before, after in pairwise(windows))


def test_a_text_of_many_pieces_keeps_its_tokens_and_offsets(tokenizers):
    windower, library = tokenizers
    text = FILLER * 400 + SENTENCES[4]
    [whole] = windower.windows(text, 10**6)
    assert whole.tokens == library.encode(text, add_special_tokens=False).ids
    last = windower.windows(text, 32)[-1]
    assert text[last.start : last.end].endswith(SENTENCES[4])
    assert last.end - last.start < 250


@pytest.mark.parametrize("texts", [SENTENCES[:1], SENTENCES[:2]])
def test_rows_are_what_the_tokenizer_would_build(tokenizers, texts):
    windower, library = tokenizers
    expected = library.encode(*texts)
    assert windower.row(*(windower.windows(text, 128)[0] for text in texts)) == (expected.ids, expected.type_ids)


def test_capitals_are_calmed_but_acronyms_are_not(tokenizers):
    windower, library = tokenizers
    assert windower.windows("COASTAL EROSION", 32) == windower.windows("Coastal erosion", 32)
    assert windower.windows("REDD", 32)[0].tokens == library.encode("REDD", add_special_tokens=False).ids


def test_a_word_split_at_a_lines_end_is_mended_and_spans_stay_true(tokenizers):
    windower, _ = tokenizers
    last = "Geother-\r\nmal plants will supply elec-\ntricity."
    text = FILLER.replace("documents", "docu-\nments") * 4 + last
    windows = windower.windows(text, 16, sentences=True)
    assert text[windows[-1].start : windows[-1].end].strip() == last
    assert windows[-1].tokens == windower.windows("Geothermal plants will supply electricity.", 16)[0].tokens
    assert len(windows) == len(windower.windows(text, 16)) + 9


@quick
@given(st.text(st.sampled_from("ab É.́-'  \t\u00a0\u200b\x1c气候，🌍<s>ﬁ"), max_size=40))
def test_remembered_words_give_the_tokens_of_the_whole_text(tokenizers, text):
    windower, library = tokenizers
    assume(not text.isupper() and " ́" not in text)
    assert windower.windows(text, 512)[0].tokens == library.encode(text, add_special_tokens=False).ids
