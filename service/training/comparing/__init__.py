"""Jobs that try several specs on the same held-out rows: `search`, and the model `auto`."""
