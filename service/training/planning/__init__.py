"""From a spec to a plan: all that is checked and settled before any features are made."""
