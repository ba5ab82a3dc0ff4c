"""Lower bounds on Euclidean distances, from principal components."""
