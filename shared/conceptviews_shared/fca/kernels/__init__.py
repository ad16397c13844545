"""The compiled kernels. Sets are rows of int64 words, and callers allocate every array."""
