"""The search below a release: which changed Python code makes the difference between two environments."""
