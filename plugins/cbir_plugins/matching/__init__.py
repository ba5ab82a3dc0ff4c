"""Is this the same thing? Keypoints propose a geometry, and the pixels and colours judge it."""
