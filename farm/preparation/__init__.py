"""From what the user typed to scenarios, environments and axes that are ready to run."""
