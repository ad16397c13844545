"""Triggers: small changes to other inputs that draw a model's answers to one class."""
