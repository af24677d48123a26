"""Gradient-boosted trees (Friedman, 2001). XGBoost grows them, and they are kept in riskmin's own arrays."""
