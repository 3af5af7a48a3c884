"""Pure searches, which see the world only through a probe."""
