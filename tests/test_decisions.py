import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esgscore_server.decisions import deciding_windows, probabilities, selections, verdict
from esgscore_server.manifest import Description
from samples import quick

COMMON = {
    "id": "m",
    "languages": ["en"],
    "window_tokens": 16,
    "reads": "texts",
    "calibration": {"scale": 2, "bias": -1},
}
TONE = Description(**COMMON, task="sentiment", labels=["risk", "neutral", "opportunity"], multi_label=False)
TOPICS = Description(
    **COMMON, task="topics", labels=["a", "b", "c"], multi_label=True, thresholds={"a": 0.5, "b": 0.9, "c": 0.1}
)


def test_probabilities_are_calibrated_and_survive_extremes():
    outputs = np.array([[0.5, 1000, -1000], [0, 0, np.log(2) / 2]], dtype=np.float32)
    assert probabilities(outputs, TOPICS)[0] == pytest.approx([0.5, 1, 0])
    assert probabilities(outputs, TONE) == pytest.approx(np.array([[0, 1, 0], [0.25, 0.25, 0.5]]))


def test_selections():
    chances = np.array([[0.5, 0.8, 0.2]], dtype=np.float32)
    assert selections(chances, TOPICS).tolist() == [[True, False, True]]
    assert selections(chances, TONE).tolist() == [[False, True, False]]


@quick
@given(st.lists(st.integers(1, 5), min_size=1, max_size=6), st.integers(0, 99))
def test_each_text_is_decided_by_its_own_windows(counts, seed):
    windows = np.random.default_rng(seed).integers(4, size=(sum(counts), 3)).astype(np.float32) / 4
    start = 0
    for count, topics, tone in zip(
        counts, *(deciding_windows(windows, counts, m) for m in (TOPICS, TONE)), strict=True
    ):
        own = windows[start : start + count]
        assert topics.tolist() == (start + own.argmax(0)).tolist()
        assert tone.tolist() == [start + own[:, 1].argmin()] * 3
        start += count


@pytest.mark.parametrize(
    ("supporting", "refuting", "expected"),
    [
        ([], [], "not_enough_info"),
        ([0.6], [], "supports"),
        ([], [0.6], "refutes"),
        ([0.9, 0.8], [0.9], "disputed"),
        ([0.9] * 20, [0.7] * 2, "supports"),
    ],
)
def test_verdict(supporting, refuting, expected):
    assert verdict(np.array(supporting), np.array(refuting)) == expected
