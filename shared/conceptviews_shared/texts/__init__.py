"""The keywords of a text, for the document classifiers and for the conditions of slices."""
