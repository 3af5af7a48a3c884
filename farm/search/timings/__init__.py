"""Telling environments apart by a measurement."""
