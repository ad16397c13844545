"""Slices: sets of rows on which a model fails more often than on their classes."""
