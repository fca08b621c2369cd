"""Streams of scenes, and the batches that each stage trains on."""
