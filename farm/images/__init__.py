"""From a lock to an image, mounted or baked."""
