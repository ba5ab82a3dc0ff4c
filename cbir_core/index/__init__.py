"""Each scheme's statistics and prepared vectors, and keeping its indexes in step."""
