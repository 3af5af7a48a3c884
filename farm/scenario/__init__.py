"""Scenarios from scripts and from bug reports."""
