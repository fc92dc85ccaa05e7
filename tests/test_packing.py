"""The rebuilt encoder, on the shipped backbones. Tiny ones of every adapter kind are in training/test_export.py."""

import numpy as np
import pytest

from esgscore_server.bundle import find_bundles
from esgscore_server.cache import Cache
from esgscore_server.model import Loader
from samples import mixtures


@pytest.mark.parametrize("task", ["topics", "claims"])
def test_shipped_encoders_are_packed_and_rows_of_any_length_share_a_batch(server, task):
    model = Loader(Cache()).load(*find_bundles(tasks=[task]))
    assert model.engine.like_length < 0.5
    sides = 2 if model.manifest.reads_pairs else 1
    rows = [model.windower.first_row([text] * sides, model.manifest.window_tokens) for text in mixtures(9, seed=3)]
    assert max(len(row.tokens) for row in rows) > 10 * min(len(row.tokens) for row in rows)
    alone = np.concatenate([model.engine.run([row]) for row in rows])
    np.testing.assert_allclose(model.engine.run(rows), alone, atol=0.001)
