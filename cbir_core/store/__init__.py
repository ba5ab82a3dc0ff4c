"""One HDF5 file as named arrays, with atomic commits and readers during writes."""
