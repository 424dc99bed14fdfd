"""Validation of the shapes beyond upright boxes: which one is scored, and for each its faults and its coded columns."""
