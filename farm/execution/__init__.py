"""Getting results: reuse stored runs, and make the others on this host or on a cluster."""
