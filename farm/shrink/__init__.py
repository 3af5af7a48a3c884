"""The search for the smallest script that still shows a symptom."""
