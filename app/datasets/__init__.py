"""Uploaded tables, kept as Parquet."""
