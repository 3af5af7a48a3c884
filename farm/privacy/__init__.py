"""Which values are private, and how to find them in text."""
