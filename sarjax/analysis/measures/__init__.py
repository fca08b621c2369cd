"""What a study measures of a ship: in expectation over its scatterers' phases, or on an image."""
