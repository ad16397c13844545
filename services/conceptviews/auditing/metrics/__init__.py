"""The standard figures of a classifier."""
