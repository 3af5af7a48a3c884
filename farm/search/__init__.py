"""The two searches, `locate` and `minimise`, with their axes and judges."""
