"""The page that `cbir serve` shows, and the JSON API behind it."""
