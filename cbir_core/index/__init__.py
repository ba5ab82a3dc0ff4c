"""What is derived from the raw vectors of a scheme: statistics, bounds and the cluster tree."""
