"""What `Embedder` does around its graphs."""
