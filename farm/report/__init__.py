"""Answers in words, charts, the site and exports."""
