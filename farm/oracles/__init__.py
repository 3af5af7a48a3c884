"""What counts as the symptom: from a run to a verdict. Nothing here does I/O."""
