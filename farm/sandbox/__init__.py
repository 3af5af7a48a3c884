"""Runs a script in a sandbox, within limits, and gives its outcome."""
