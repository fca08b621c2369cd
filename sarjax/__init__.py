"""A differentiable SAR ship simulator that streams labelled tensors into Flax detectors."""
