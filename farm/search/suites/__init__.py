"""Searches the releases for all the failing tests of a suite at once."""
