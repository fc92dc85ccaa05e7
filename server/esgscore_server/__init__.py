"""The esgscore server: bundles, the ONNX engine, batching, the tasks and the gRPC edge."""

import os

# These are read when the libraries are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# The server runs one batch per CPU; more thread pools would only compete with them.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
