"""Copies within the catalog, and files from outside checked against it."""
