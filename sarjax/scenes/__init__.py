"""Describing, drawing and simulating a scene, with its clutter and labels."""
