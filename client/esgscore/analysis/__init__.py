"""Analysts' jobs on files: scoring, gathering evidence and checking claims, through any server."""
