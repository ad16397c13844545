"""Documents classified by concept lattices."""
