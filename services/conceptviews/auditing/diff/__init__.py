"""What a new model fixes and breaks, and whether that is more than chance."""
