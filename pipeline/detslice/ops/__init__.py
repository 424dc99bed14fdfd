"""Tensor operations that know nothing of detectors: segments, ranking, the search for overlapping boxes."""
