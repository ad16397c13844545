"""Heat maps: where in an image or a text a feature comes from."""
