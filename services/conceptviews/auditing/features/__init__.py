"""Sparse features that are learned from a layer's activations."""
