"""farm bounds: the releases of each dependency on which a project's suite passes."""
