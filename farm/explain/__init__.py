"""farm explain: the function and the commit behind the difference between two environments."""
