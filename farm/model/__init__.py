"""Frozen types for farm's words, and the rules that turn a run into a verdict. No I/O."""
