"""Deep copies."""
