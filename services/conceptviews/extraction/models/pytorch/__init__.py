"""Loading, feeding, tracing and running the models of PyTorch."""
