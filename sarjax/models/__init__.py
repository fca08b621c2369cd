"""Flax blocks and the detectors built from them."""
