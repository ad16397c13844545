"""A model and its data become a many-valued conceptual view."""
