"""Concept lattices of views and of formal contexts."""
