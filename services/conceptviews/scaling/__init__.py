"""A many-valued view becomes a symbolic view."""
