"""Judging models: holdout, folds, metrics and search."""
