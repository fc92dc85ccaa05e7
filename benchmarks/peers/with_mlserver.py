"""MLServer, over gRPC: python with_mlserver.py GRAPH WORKERS THREADS"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc
import mlserver
from load import free_port, take_rounds
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.grpc import dataplane_pb2, dataplane_pb2_grpc
from runtime import Runtime


class Classifier(mlserver.MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        self._runtime = Runtime(Path(self.settings.parameters.uri), self.settings.parameters.extra["threads"])
        return True

    async def predict(self, request: Any) -> Any:
        chances = self._runtime.probabilities(StringCodec.decode_input(request.inputs[0]))
        return mlserver.types.InferenceResponse(model_name="topics", outputs=[NumpyCodec.encode_output("p", chances)])


async def main(port: int) -> None:
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", [("grpc.max_reconnect_backoff_ms", 500)]) as channel:
        stub = dataplane_pb2_grpc.GRPCInferenceServiceStub(channel)

        async def call(texts: Sequence[str]) -> list[int]:
            text = {
                "name": "text",
                "datatype": "BYTES",
                "shape": [1],
                "contents": {"bytes_contents": [texts[0].encode()]},
            }
            response = await stub.ModelInfer(dataplane_pb2.ModelInferRequest(model_name="topics", inputs=[text]))
            chances = list(response.outputs[0].contents.fp32_contents)
            return [chances.index(max(chances))]

        await take_rounds(call)


if __name__ == "__main__":
    graph, workers, threads, port = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), free_port()
    ports = {"grpc_port": port, "http_port": free_port(), "metrics_port": free_port()}
    # With one worker, the model runs in the server's own process, which spares each call a hop.
    server = {"host": "127.0.0.1", "debug": False, "parallel_workers": workers if workers > 1 else 0, **ports}
    model = {
        "name": "topics",
        "implementation": "with_mlserver.Classifier",
        "parameters": {"uri": graph, "extra": {"threads": threads}},
        **({"max_batch_size": 16, "max_batch_time": 0.01} if workers > 1 else {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.json").write_text(json.dumps(server))
        Path(folder, "model-settings.json").write_text(json.dumps(model))
        command = [str(Path(sys.executable).with_name("mlserver")), "start", folder]
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path[:2])}
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=sys.stderr) as process:
            try:
                asyncio.run(main(port))
            finally:
                process.terminate()
