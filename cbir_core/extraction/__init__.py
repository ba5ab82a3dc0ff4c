"""From files to vectors, in worker processes."""
