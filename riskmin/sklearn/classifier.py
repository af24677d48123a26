"""The estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from riskmin import offline
from riskmin.payloads import TEXT_COLUMN, are_tags, are_texts
from riskmin.service.data.cells.levels import Levels
from riskmin.service.schemas.spec import Spec
from riskmin.sklearn import foresight, tables, weights
from riskmin.sklearn.training import trained_bundle
from riskmin.solvers.objective import multiclass
from riskmin.wire import Json, RiskminError, warn

_SPEC_FIELDS = [
    "lambda_" if field.alias == "lambda" else name
    for name, field in Spec.model_fields.items()
    if name not in ("dataset_id", "target", "weight")
]
_UPLOAD_OPTIONS = ("types", "missing_values", "date_order")
_KEYWORDS = (*_SPEC_FIELDS, *_UPLOAD_OPTIONS)


class RiskminClassifier(ClassifierMixin, BaseEstimator):
    """Trains on the server at `url`, or else on a private one. It then predicts without a server.

    The keywords are a spec's fields, with `lambda_` for `lambda`, and for a data frame the upload options
    `types`, `missing_values` and `date_order`. One that is None is left to the server.

    After `fit`, `bundle_` holds the bytes of the model's bundle, and `model_` the same as `riskmin.offline`
    loads it.
    """

    def __init__(self, url: str | None = None, **keywords: Any) -> None:
        self.url = url
        for name in _KEYWORDS:
            setattr(self, name, keywords.pop(name, None))
        if keywords:
            raise TypeError(f"RiskminClassifier has no parameter {next(iter(keywords))!r}.")

    # scikit-learn finds the parameters here, so a spec's new field needs no change to this class.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
            Parameter("url", Parameter.POSITIONAL_OR_KEYWORD, default=None),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _KEYWORDS),
        ]
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`X` is an array, a sparse matrix, a data frame with columns of any type, or a series of texts."""
        if are_tags(y) or (isinstance(types := vars(self)["types"], dict) and types.get("label") == "tags"):
            raise ValueError("This estimator takes one class a row. For tags, use riskmin.client.Client.fit.")
        if are_texts(X):
            y = validate_data(self, y=y)  # which forgets an earlier frame's names
            self.__dict__.pop("n_features_in_", None)
        elif _is_frame(X):
            y = validate_data(self, y=y)
            validate_data(self, X, y, skip_check_array=True)
        else:
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_min_samples=2)
        check_classification_targets(y)
        row_weights = None if sample_weight is None else _checked_weights(sample_weight)
        check_consistent_length(X, y, row_weights)
        with _as_value_errors():
            bundle = self._trained_bundle(X, y, row_weights)
        model = offline.load(bundle)
        self.classes_ = _own_classes(y, model.info["classes"])
        self.bundle_, self.model_ = bundle, model
        self._frame_columns = (
            list(map(str, X.columns)) if _is_frame(X) else [TEXT_COLUMN] * are_texts(X) or None
        )
        return self

    def _spec(self) -> Json:
        return {name: value for name in _SPEC_FIELDS if (value := getattr(self, name)) is not None}

    def _trained_bundle(self, X: Any, y: np.ndarray, row_weights: np.ndarray | None) -> bytes:
        spec, options = self._spec(), {name: getattr(self, name) for name in _UPLOAD_OPTIONS}
        if are_texts(X):
            options["types"] = options["types"] or {TEXT_COLUMN: "text"}
        elif not _is_frame(X):
            if row_weights is None:
                return trained_bundle(self.url, X, y, options, spec)
            if spec.get("scale", "auto") == "auto" and not foresight.scales_matrix(spec, X):
                spec["scale"] = "none"
            X = tables.of_matrix(X)
            spec.setdefault("use", X.column_names)  # a matrix keeps all its columns
        table, roles = tables.for_training(X, y, row_weights)
        return trained_bundle(self.url, table, None, options, spec | roles)

    def predict(self, X: Any) -> np.ndarray:
        """By the model's `threshold` or `costs`, if it has them. None where a `guarantee` withholds one."""
        answers = self._answers(X)
        positions = {label: at for at, label in enumerate([*answers["classes"], None])}
        own = np.array([*self.classes_.tolist(), None]) if self._promises("error_rate") else self.classes_
        return own[[positions[label] for label in answers["predictions"]]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A row without an answer counts as wrong."""
        if not self._promises("error_rate"):
            return super().score(X, y, sample_weight)
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))

    def predict_sets(self, X: Any) -> np.ndarray:
        """Rows x classes: whether the class is in the row's set."""
        if not self._promises("sets"):
            raise ValueError('Sets need a model that was fitted with one, such as guarantee={"sets": 0.9}.')
        answers = self._answers(X)
        return np.array([[label in own for label in answers["classes"]] for own in map(set, answers["sets"])])

    def _promises(self, kind: str) -> bool:
        check_is_fitted(self)
        return bool((self.model_.info["guarantee"] or {}).get(kind))

    def _may_give_probabilities(self) -> bool:
        """Before `fit`, only if it surely will: a stack chooses its method by an unfitted copy."""
        if self.__sklearn_is_fitted__():
            return self.model_.has_probabilities
        return foresight.has_probabilities(self._spec())

    @available_if(_may_give_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows x classes."""
        return np.array(self._answers(X)["probabilities"]).reshape(-1, len(self.classes_))

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes one score a row. For more, each class's score, or the pairs that it wins."""
        scores, count = np.array(self._answers(X)["scores"]), len(self.classes_)
        if count == 2:
            return scores.ravel()
        return multiclass.by_class(scores, count, self.model_.scores_pairs).astype(np.float64)

    @property
    def coef_(self) -> np.ndarray:
        """Of a linear model: scores x features, in the columns' own units. Of two classes, for the second."""
        return self._linear().coef

    @property
    def intercept_(self) -> np.ndarray:
        return self._linear().intercept

    @property
    def coef_names_(self) -> np.ndarray:
        """What `coef_` has a weight for: a frame's columns, or their levels and words."""
        if (names := self._linear().names) is None:
            raise AttributeError("An array's columns have no names.")
        return names

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of what trees' splits gained, or of an additive model's effects."""
        check_is_fitted(self)
        return weights.importances(self.model_.trained, self._frame_columns)

    def _linear(self) -> weights.Linear:
        check_is_fitted(self)
        return weights.coefficients(self.model_.trained, self._frame_columns)

    def _answers(self, X: Any) -> Json:
        check_is_fitted(self)
        with _as_value_errors():
            answers = self.model_.answers(self._as_in_training(X))
        warn(answers["warnings"])
        return answers

    def _as_in_training(self, X: Any) -> Any:
        """As a matrix or as a table, whichever the model takes."""
        if self._frame_columns is None:
            X = validate_data(self, X, reset=False, accept_sparse="csr")
            return tables.of_matrix(X) if self.model_.info["inputs"] else X
        if not hasattr(self, "n_features_in_"):  # it was fitted on texts
            return tables.of_texts(X)
        if _is_frame(X) and list(map(str, X.columns)) == self._frame_columns:
            return X
        X = validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)
        return tables.of_array(X, self._frame_columns)

    def __sklearn_is_fitted__(self) -> bool:
        """Without this, scikit-learn would take `lambda_`, by its ending, for something that was learnt."""
        return hasattr(self, "bundle_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> Json:
        """The bundle is a format that later releases read, and the loaded model is not."""
        return {name: value for name, value in super().__getstate__().items() if name != "model_"}

    def __setstate__(self, state: Json) -> None:
        super().__setstate__(dict.fromkeys(_KEYWORDS) | state)  # an earlier release had fewer
        if "bundle_" in state:
            self.model_ = offline.load(self.bundle_)


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _checked_weights(sample_weight: Any) -> np.ndarray:
    weights = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.ndim != 1 or not weights.any():
        raise ValueError("sample_weight must have one weight for each row, and not all may be zero.")
    return weights


def _own_classes(y: np.ndarray, classes: list[Any]) -> np.ndarray:
    """The model's classes as `y` spells them. A label without weight is none."""
    labels, known = np.unique(y), Levels(classes)
    places = [known.find(label) for label in labels.tolist()]
    if [place for place in places if place is not None] != list(range(len(classes))):
        raise ValueError(
            f"The server reads the labels {labels} as {classes}. Give plainer ones, such as numbers."
        )
    return labels[[place is not None for place in places]]


@contextmanager
def _as_value_errors() -> Iterator[None]:
    """That is what scikit-learn's callers expect of bad data and bad parameters."""
    try:
        yield
    except RiskminError as error:
        if error.status in (None, 413, 422) and error.code not in ("unreachable", "cancelled"):
            raise ValueError(str(error)) from error
        raise
