"""PyTorch's data sets and loaders: which rows they give, in what batches, with what names."""
