"""riskmin as a scikit-learn estimator. docs/clients.md has examples."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("riskmin.sklearn needs scikit-learn. Install it with: pip install 'riskmin[sklearn]'")

from riskmin.sklearn.classifier import RiskminClassifier

__all__ = ["RiskminClassifier"]
