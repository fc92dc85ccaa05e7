"""Datasets, adapter training and evaluation for esgscore."""

import esgscore_server  # noqa: F401  (switches telemetry off before any model library is imported)
