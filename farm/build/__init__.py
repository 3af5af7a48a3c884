"""Lock to image: layers, the cache and baking."""
