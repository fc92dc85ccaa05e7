"""The model as every peer runs it. This folder's code runs in the peers' own environments."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

os.environ["TOKENIZERS_PARALLELISM"] = "false"
BATCH = 8


class Runtime:
    def __init__(self, graph: Path, threads: int, run: Callable[[dict[str, Any]], Any] | None = None) -> None:
        self._tokenizer = Tokenizer.from_file(str(graph.with_name("tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        if run is None:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = threads, 3
            options.add_session_config_entry("session.force_spinning_stop", "1")
            session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._run = run or (lambda inputs: session.run(None, inputs)[0])

    def probabilities(self, texts: Sequence[str], each: Callable[..., Any] = map) -> Any:
        """In sorted batches, so that little is padding. `each` may run them side by side."""
        rows = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(texts))]
        order = np.argsort([len(row) for row in rows])

        def run(batch: Any) -> Any:
            tokens = np.zeros((2, len(batch), len(rows[batch[-1]])), np.int64)
            for place, index in enumerate(batch):
                tokens[0, place, : len(rows[index])], tokens[1, place, : len(rows[index])] = rows[index], 1
            return self._run({"input_ids": tokens[0], "attention_mask": tokens[1]})

        logits = np.concatenate(list(each(run, [order[at : at + BATCH] for at in range(0, len(rows), BATCH)])))
        return 1 / (1 + np.exp(-logits[np.argsort(order)]))
