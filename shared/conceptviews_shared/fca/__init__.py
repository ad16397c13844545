"""Formal concept analysis: contexts, their formats, kernels and diagrams."""
