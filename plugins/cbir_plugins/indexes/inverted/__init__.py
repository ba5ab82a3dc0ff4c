"""An inverted file of keypoints: which images share local features with a query."""
