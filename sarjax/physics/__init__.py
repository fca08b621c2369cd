"""The radar, the sea, ships and their motion, and the echo that they give."""
