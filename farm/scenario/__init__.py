"""Reading a scenario: the script, its header and the files beside it."""
