"""One file for each command. Each returns a typed answer, and prints and draws nothing."""
