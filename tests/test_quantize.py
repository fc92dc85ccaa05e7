import numpy as np
import onnx
from hypothesis import given
from hypothesis import strategies as st

from esgscore_server.builder import Builder
from esgscore_server.engine import open_session
from esgscore_server.model import relative_error
from esgscore_server.quantize import MIDDLE, int8_product, quantize
from samples import quick


@quick
@given(st.integers(0, 99), st.integers(1, 9), st.sampled_from([0, 1e-6, 1, 1e6]))
def test_a_product_is_close_and_does_not_depend_on_other_tokens(seed, neighbours, loudness):
    chance = np.random.default_rng(seed)
    weight = chance.normal(size=(64, 96)).astype(np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[1,n,64] x) => (float[1,n,96] y) { y = MatMul(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    model = quantize(model)
    assert "MatMul" not in {node.op_type for node in model.graph.node}
    session = open_session(model.SerializeToString())

    tokens = chance.normal(size=(1, 1 + neighbours, 64)).astype(np.float32)
    tokens[:, 1:] *= loudness
    [alone], [together] = session.run(None, {"x": tokens[:, :1]}), session.run(None, {"x": tokens})
    assert np.array_equal(together[:, :1], alone)
    assert relative_error(together, tokens @ weight) < 0.02


@quick
@given(st.integers(0, 99), st.integers(64, 800), st.integers(1, 9), st.sampled_from([0, 5, -5]))
def test_no_product_can_saturate_sixteen_bits(seed, depth, count, shift):
    weight = np.random.default_rng(seed).normal(shift, size=(depth, 64)).astype(np.float32)
    add = Builder("test")
    add("Identity", int8_product(add, "x", weight), output="y")
    model = add.model(
        onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 18]> g (uint8[n,k] x) => (float[n,64] y) {}')
    )
    columns, _, steps, _ = map(onnx.numpy_helper.to_array, model.graph.initializer)
    assert 255 * np.abs(columns[:-1:2].astype(int) + columns[1::2]).max() < 2**15
    # Only a processor without VNNI can fail this part.
    [product] = open_session(model.SerializeToString()).run(None, {"x": np.full((count, depth), 255, np.uint8)})
    np.testing.assert_allclose(product[-1], (255 - int(MIDDLE)) * columns.sum(0) * steps, rtol=1e-5)
