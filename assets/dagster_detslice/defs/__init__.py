"""The assets, built from the graph of stages, with their checks, the schedule and the sensors."""
