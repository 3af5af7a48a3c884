"""Which releases broke a project that worked on an earlier day."""
