"""Stored nights, and running unattended: the project file, what is pending, alerts, and thinning old results."""
