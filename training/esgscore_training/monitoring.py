"""Reports a finished training to Prometheus."""

import time
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, push_to_gateway, write_to_textfile

from esgscore.errors import UnavailableError
from esgscore.table_writer import check_output
from esgscore_server.manifest import Description


class Monitor:
    """Made before training, since it starts the clock and checks the file's folder."""

    def __init__(self, metrics_file: Path | None, pushgateway: str | None) -> None:
        if metrics_file:
            check_output(metrics_file, replace=True, suffixes=[metrics_file.suffix.lower()])
        self._file, self._gateway, self._began = metrics_file, pushgateway, time.monotonic()

    def report(self, model: Description, examples: int, scores: Mapping[str, float]) -> None:
        registry, labels = CollectorRegistry(), {"task": model.task, "model": model.id}

        def gauge(name: str, meaning: str, *more: str) -> Gauge:
            return Gauge(f"esgscore_training_{name}", meaning, [*labels, *more], registry=registry)

        gauge("duration_seconds", "How long the command trained.").labels(**labels).set(time.monotonic() - self._began)
        gauge("finished_timestamp_seconds", "When training ended.").labels(**labels).set_to_current_time()
        gauge("examples", "Training examples.").labels(**labels).set(examples)
        by_measure = gauge("dev_score", "Scores on dev examples.", "measure")
        for name, score in scores.items():
            by_measure.labels(**labels, measure=name).set(score)
        if self._file:
            write_to_textfile(str(self._file), registry)
        if self._gateway:
            try:
                push_to_gateway(self._gateway, "esgscore_training", registry, labels)
            except (HTTPException, OSError, ValueError) as error:
                raise UnavailableError(f"the model is saved, but the Pushgateway took no metrics ({error})") from None
