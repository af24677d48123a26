"""The kinds of model, one folder each. `registry.py` lists them."""
