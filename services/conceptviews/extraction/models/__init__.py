"""One module for each way that a model arrives. Each gives a `Network`."""
