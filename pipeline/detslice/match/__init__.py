"""Matching: tensors in, tensors out, on whichever device they are. Nothing here knows of tables."""
