"""mosec, over HTTP: python with_mosec.py GRAPH WORKERS THREADS"""

import asyncio
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mosec
from load import free_port, take_rounds
from runtime import Runtime


class Classifier(mosec.Worker):  # type: ignore[misc]
    def __init__(self) -> None:
        graph, self._workers, threads = os.environ["PEER"].split("\n")
        self._runtime = Runtime(Path(graph), int(threads))

    def forward(self, texts: Any) -> Any:
        if isinstance(texts, str):  # with batching off
            return self._runtime.probabilities([texts])[0].tolist()
        return self._runtime.probabilities(texts).tolist()


async def main(port: int) -> None:
    import aiohttp

    async with aiohttp.ClientSession() as session:

        async def call(texts: Sequence[str]) -> list[int]:
            async with session.post(f"http://127.0.0.1:{port}/inference", json=texts[0]) as response:
                chances = await response.json(content_type=None)
            return [chances.index(max(chances))]

        await take_rounds(call)


if __name__ == "__main__":
    if "PEER" in os.environ:
        workers, server = int(os.environ["PEER"].split("\n")[1]), mosec.Server()
        server.append_worker(Classifier, num=workers, max_batch_size=16 if workers > 1 else 1, max_wait_time=3)
        server.run()
    else:
        command = [
            sys.executable,
            __file__,
            "--address=127.0.0.1",
            f"--port={(port := free_port())}",
            "--timeout=60000",
        ]
        variables = os.environ | {"PEER": "\n".join(sys.argv[1:])}
        with subprocess.Popen([*command, "--log-level=error"], env=variables, stdout=sys.stderr) as process:
            try:
                asyncio.run(main(port))
            finally:
                process.terminate()
