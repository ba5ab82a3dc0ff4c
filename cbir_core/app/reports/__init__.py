"""Results as pages and files that people pass on."""
