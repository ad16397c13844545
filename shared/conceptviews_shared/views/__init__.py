"""The view types, their file format, and the nearest class."""
