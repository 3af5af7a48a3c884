"""Answers as words, Markdown, JUnit, charts and tables."""
