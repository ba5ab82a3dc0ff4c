"""Looking after a catalog: its state, its integrity, its size and its export."""
