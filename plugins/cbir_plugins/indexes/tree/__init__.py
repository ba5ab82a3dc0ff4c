"""Duaimi's cluster tree, with centroid relocation."""
