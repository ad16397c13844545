"""Putting a new head into a model, and changing nothing else about it."""
