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
STANCE = Description(
    **COMMON | {"reads": "text_then_query"}, task="claims", labels=["supports", "refutes", "not_enough_info"],
    multi_label=False, label_weights={"refutes": 2.5},
)  # fmt: skip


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


def test_a_weighted_label_is_selected_at_a_lower_probability():
    chances = np.array([[0.1, 0.3, 0.6], [0.1, 0.2, 0.7]], dtype=np.float32)
    assert selections(chances, STANCE).argmax(1).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("supporting", "refuting", "unrelated", "expected"),
    [
        ([], [], 0, "not_enough_info"),
        ([], [], 5, "not_enough_info"),
        ([0.6], [], 4, "supports"),
        ([], [0.35], 4, "refutes"),
        ([0.9, 0.8], [0.9], 2, "disputed"),
        ([0.9] * 20, [0.7] * 2, 0, "supports"),
        ([0.6] * 4, [0.4] * 4, 1000, "not_enough_info"),
        ([0.95], [0.4] * 4, 1000, "supports"),
        ([0.95], [0.9], 1000, "disputed"),
    ],
)
def test_verdict(supporting, refuting, unrelated, expected):
    pieces = [[p, 0, 1 - p] for p in supporting] + [[0, p, 1 - p] for p in refuting] + [[0.1, 0.1, 0.8]] * unrelated
    assert verdict(np.array(pieces).reshape(-1, 3), STANCE) == expected
