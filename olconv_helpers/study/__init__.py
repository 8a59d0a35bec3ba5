"""The experiments of both papers: settings, stored results, tables, and running the book."""
