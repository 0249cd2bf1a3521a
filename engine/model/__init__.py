"""Trained models as flat arrays, and their stored format."""
