"""From predictions to losses, detections and scores."""

THRESHOLD = 0.25
"""The lowest score that counts by default. Here the command line can read it without JAX."""
