"""Stubs generated from protos/esgscore/v1/scoring.proto by protos/generate."""
