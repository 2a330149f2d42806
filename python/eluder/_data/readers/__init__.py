"""Reads the data files of `cli` and `sweep`: separated text, JSON lines and Parquet."""
