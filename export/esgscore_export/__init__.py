"""Turns trained models into bundles that the server loads."""

import esgscore_server  # noqa: F401  (switches telemetry off before any model library is imported)
