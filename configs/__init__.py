"""One ml_collections config per result, installed as `sarjax.configs`."""
