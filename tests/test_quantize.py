import numpy as np
import onnx
from hypothesis import given
from hypothesis import strategies as st

from esgscore_server.engine import open_session
from esgscore_server.model import relative_error
from esgscore_server.quantize import quantize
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
