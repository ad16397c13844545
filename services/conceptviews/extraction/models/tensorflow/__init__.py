"""Checking, loading and running the models of Keras and TensorFlow."""
