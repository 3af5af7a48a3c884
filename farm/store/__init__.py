"""SQLite, and pandas views of it."""
