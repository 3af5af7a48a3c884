"""Telling environments apart by many benchmarks at once."""
