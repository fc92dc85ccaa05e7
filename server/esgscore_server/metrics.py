"""What the server tells Prometheus. Label values come from the server, never from a request."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120,
)  # fmt: skip

REQUEST_SECONDS = Histogram("esgscore_request_seconds", "Time to answer a call.", ["rpc", "status"], buckets=_SECONDS)
TOKENISE_SECONDS = Histogram(
    "esgscore_tokenise_seconds", "Time to tokenise a call's texts.", ["model"], buckets=_SECONDS
)
QUEUE_SECONDS = Histogram(
    "esgscore_queue_seconds", "Time from a call's arrival in the queue to its first batch.", ["model"], buckets=_SECONDS
)
INFERENCE_SECONDS = Histogram("esgscore_inference_seconds", "Time to run one batch.", ["model"], buckets=_SECONDS)
BATCH_ROWS = Histogram("esgscore_batch_rows", "Rows in one batch.", ["model"], buckets=(1, 2, 4, 8, 16, 32, 64, 128))
TOKENS = Counter("esgscore_tokens", "Tokens run, without padding.", ["model"])
MODEL = Gauge("esgscore_model_info", "1 for each model served.", ["task", "model", "version"])
