"""Columns as a model knows them, and tables as arrays."""
