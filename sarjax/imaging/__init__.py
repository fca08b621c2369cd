"""The SLC image: focusing raw echoes, and extracting features from its regions."""
