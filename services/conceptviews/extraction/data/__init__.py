"""Images and arrays: listed, cut into shards, and made into a model's input."""
