"""Distils small, fast students from adapter models."""
