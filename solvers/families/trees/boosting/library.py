"""Loading XGBoost. Importing this module fails where that cannot be done."""

import sys

# If scikit-learn is installed, XGBoost imports it for estimators that are not used here. That takes seconds.
_had = sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
try:
    import xgboost
finally:
    if _had is None:
        del sys.modules["sklearn"]

__all__ = ["xgboost"]

# The packages xgboost and xgboost-cpu fill one folder, so pip cannot keep an older one from replacing ours.
if tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 2):
    raise ImportError(f"its version is {xgboost.__version__}, and riskmin needs 3.2 or later")
