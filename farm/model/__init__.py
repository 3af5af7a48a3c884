"""The frozen types, reason codes and errors that all of farm shares. Nothing here does I/O."""
