"""Comparing two models on the same labels: what changed, whether it is noise, and what explains it."""
