"""From a raster to boxes: tiling, NMS, the detectors, measuring a ship, losses and metrics."""

THRESHOLD = 0.25
"""The lowest score that counts by default. Here the command line can read it without JAX."""
