"""How much to regularise: by held-out rows along a path of lambdas, or to meet a constraint."""
