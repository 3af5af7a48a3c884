"""What `farm bench` needs beyond its search."""
