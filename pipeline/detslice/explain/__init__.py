"""Explaining one model: its kinds of error, weak slices, usable thresholds and calibration."""
