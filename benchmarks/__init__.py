"""Measures the tables of the book's Performance page: ``python -m benchmarks``."""
