"""Tables of scores from configs: their variants and seeds, run once each and gathered."""
