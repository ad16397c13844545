"""Extraction's steps and plans. Models in memory and models in files take the same ones."""
