"""Scores bundles through the same code that serves them."""
