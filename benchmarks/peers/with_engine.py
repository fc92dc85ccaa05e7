"""An engine alone, with a stream of sorted batches per core: python with_engine.py GRAPH onnxruntime|openvino"""

import asyncio
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from load import take_rounds
from runtime import Runtime

CORES = len(os.sched_getaffinity(0))


def openvino_runtime(graph: Path) -> Runtime:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    # It picks bfloat16 where the processor has it.
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": CORES}
    model, own = openvino.Core().compile_model(graph, "CPU", settings), threading.local()

    def run(inputs: dict[str, Any]) -> Any:
        own.request = getattr(own, "request", None) or model.create_infer_request()
        return own.request.infer(inputs)[0]

    return Runtime(graph, 1, run)


if __name__ == "__main__":
    graph, pool = Path(sys.argv[1]), ThreadPoolExecutor(CORES)
    runtime = openvino_runtime(graph) if sys.argv[2] == "openvino" else Runtime(graph, 1)

    async def call(texts: Sequence[str]) -> list[int]:
        return list(map(int, runtime.probabilities(texts, pool.map).argmax(1)))

    asyncio.run(take_rounds(call))
