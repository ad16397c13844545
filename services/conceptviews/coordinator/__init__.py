"""A job becomes a plan of steps, which is followed to its end."""
