"""Where along an axis a scenario changes, and what can be said about each change."""
