"""Telling environments apart by what the script prints, logs and writes."""
