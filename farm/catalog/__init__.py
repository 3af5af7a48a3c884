"""Which releases, Pythons and CUDA stacks exist, and which exact files an environment needs."""
