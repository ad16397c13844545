"""Suggested names for slices, features, neurons and classes, each scored on held-out objects."""
