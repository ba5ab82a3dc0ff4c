"""What a catalog holds, and how it follows the folders."""
