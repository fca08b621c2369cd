"""From a raster to boxes: tiling, NMS, the detectors, measuring a ship, losses and metrics."""

THRESHOLD = 0.25
"""The lowest score that counts by default. Here the command line can read it without JAX."""

SPACINGS_M = 1e-3, 1e4
"""The least and the greatest pixel spacing that a user may give."""
