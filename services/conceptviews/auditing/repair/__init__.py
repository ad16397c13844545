"""Retraining a head so that it leans less on a shortcut."""
