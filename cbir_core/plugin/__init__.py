"""The plugin contract, and the registry that finds plugins. It imports nothing above it."""
