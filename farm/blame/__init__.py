"""Which package makes the difference between a good environment and a bad one."""
