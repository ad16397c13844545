"""See what a classifier has learned."""
