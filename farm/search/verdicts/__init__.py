"""Telling environments apart by their verdicts."""
