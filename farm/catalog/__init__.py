"""What exists (releases, Pythons, CUDA stacks), and cell to lock."""
