"""Flax NNX blocks, the detection networks built from them, and their losses."""
