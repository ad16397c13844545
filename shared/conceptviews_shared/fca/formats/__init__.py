"""Files of contexts, lattices and implications. `registry.py` chooses among them."""
