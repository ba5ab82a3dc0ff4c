"""Suggests the values of a field, from examples or from words."""
