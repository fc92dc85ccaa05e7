"""Experiments that train their own models: the papers' protocols, and cross-validation."""
