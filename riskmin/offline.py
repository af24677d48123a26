"""A bundle's model, without a server. It answers by the code that the server runs."""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import UploadFile
from pydantic import ValidationError

from riskmin.answering import Answering
from riskmin.payloads import as_file, as_form, as_instances, companions, dumps, plain_keys
from riskmin.pictures import names_pictures
from riskmin.service.data.datasets.building import datasets, read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import UserError
from riskmin.service.models import bundles, report
from riskmin.service.models.answers import Answers
from riskmin.service.models.csv_answers import as_csv
from riskmin.service.models.drift import drift
from riskmin.service.models.effects import effects
from riskmin.service.models.evaluation import evaluate
from riskmin.service.models.odds_ratios import odds_ratios
from riskmin.service.models.partial_dependence import partial_dependence
from riskmin.service.models.shuffled_importances import shuffled_importances
from riskmin.service.schemas.common import describe_faults
from riskmin.service.schemas.datasets import Upload
from riskmin.service.schemas.drift import Drift, DriftRequest
from riskmin.service.schemas.effects import Effects, EffectsRequest, PartialDependence
from riskmin.service.schemas.evaluation import EvaluateRequest, Evaluation
from riskmin.service.schemas.importances import ImportancesRequest
from riskmin.service.schemas.odds_ratios import OddsRatios
from riskmin.service.schemas.predictions import PredictRequest
from riskmin.service.temporary import temporary_folder
from riskmin.solvers.core.results import Notice, merged
from riskmin.solvers.matrix.arrays import Features
from riskmin.wire import UPLOAD_OPTIONS, Json, RiskminError, is_address, of_use

__all__ = ["OfflineModel", "load"]

PIECE_BYTES = 2**22
_OF_BUNDLES = Limits()
_OF_DATA = replace(_OF_BUNDLES, unpacked_bytes=2**62)  # the user's own, on the user's machine


def load(bundle: str | os.PathLike[str] | bytes) -> "OfflineModel":
    """From a bundle's path, or its bytes."""
    with (
        _as_riskmin_errors(),
        io.BytesIO(bundle) if isinstance(bundle, bytes) else Path(bundle).open("rb") as file,
    ):
        return OfflineModel(bundles.read(file, _OF_BUNDLES))


class OfflineModel(Answering):
    def __init__(self, bundle: bundles.Bundle) -> None:
        self.trained, self._about = bundle
        self.id: str = self._about["id"]

    def __repr__(self) -> str:
        return f"OfflineModel(id={self.id!r})"

    @property
    def info(self) -> Json:
        return self._about

    @property
    def has_probabilities(self) -> bool:
        return self.trained.model.has_probabilities

    @property
    def scores_pairs(self) -> bool:
        """Whether a row has a score for each pair of classes."""
        return self.trained.model.in_pairs

    def answers(self, rows: Any, **options: Any) -> Json:
        # Through JSON, so that every value is read as a server would read it.
        fields = json.loads(dumps({"model_id": self.id, **options, "instances": list(as_instances(rows))}))
        with _as_riskmin_errors():
            request = PredictRequest.model_validate(fields)
            return json.loads(Answers(self.id, self.trained, fields["instances"], request).whole_json())

    def features(self, rows: Any) -> Features:
        """Unscaled, as a certificate's X. Only riskmin's own run of an encoder gives these very numbers."""
        source, instances = self.trained.preprocessor.source, json.loads(dumps(list(as_instances(rows))))
        with _as_riskmin_errors():
            return source.encode(source.read_instances(source.decoded(instances, _OF_DATA))[0])

    def answers_as_csv(self, file: Any, **options: Any) -> Iterator[tuple[bytes, list[Json]]]:
        """CSV for a file of any size, a piece at a time, with the warnings that first arise in each piece."""
        with (
            _as_riskmin_errors(),
            self._files(file, options.pop("labels", None), options) as files,
            closing(files.pieces(PIECE_BYTES)) as pieces,
        ):
            name, shown = files.files[0].name, set()
            if not name.endswith(".bed"):  # genotypes need their .fam, and other files no labels
                files.labels = files.variants = []
            request = PredictRequest.model_validate(options | {"model_id": self.id, "dataset_id": name})
            counted: list[Notice] = []  # those that count rows, which are known only at the end
            for number, piece in enumerate(datasets(files, pieces)):
                answers = Answers(self.id, self.trained, piece, request)
                counted = merged([*counted, *(each for each in answers.warnings if each.rows)])
                notices = [
                    each
                    for each in piece.warnings + answers.warnings
                    if not each.rows and (each.code, each.about) not in shown
                ]
                shown |= {(each.code, each.about) for each in notices}
                yield b"", of_use([each.shown() for each in notices])
                yield from ((lines, []) for lines in as_csv(answers, with_header=not number))
            yield b"", [each.shown() for each in counted]

    def odds_ratios(self) -> Json:
        with _as_riskmin_errors():
            return OddsRatios(**odds_ratios(self.trained)).model_dump(mode="json", by_alias=True)

    def _own_effects(self) -> Json:
        with _as_riskmin_errors():
            return Effects(**effects(self.trained)).model_dump(mode="json", by_alias=True)

    def _examine(self, route: str, data: Any, labels: Any, options: Json) -> Json:
        with _as_riskmin_errors(), self._files(*self._labelled(data, labels), options) as files:
            dataset, trained = read(files), self.trained
            body = json.loads(dumps(plain_keys(options))) | {"dataset_id": ""}
            if route == "importances":
                return {
                    "items": shuffled_importances(trained, dataset, ImportancesRequest.model_validate(body))
                }
            if route == "drift":
                DriftRequest.model_validate(body)
                reply: Drift | PartialDependence | Evaluation = Drift(**drift(trained, dataset))
            elif route == "effects":
                request, weight = EffectsRequest.model_validate(body), self._about["spec"].get("weight")
                reply = PartialDependence(**partial_dependence(trained, dataset, request, weight))
            else:
                reply = Evaluation(**evaluate(trained, dataset, EvaluateRequest.model_validate(body)))
        fields = reply.model_dump(mode="json", by_alias=True)
        return fields | {"warnings": of_use([each.shown() for each in dataset.warnings]) + fields["warnings"]}

    def _report(self, data: Any, labels: Any, by: str | None, options: Json) -> bytes:
        with _as_riskmin_errors(), ExitStack() as stack:
            test = None
            if data is not None:
                dataset = read(
                    files := stack.enter_context(self._files(*self._labelled(data, labels), options))
                )
                warnings = [each.shown() for each in dataset.warnings]
                test = report.Data(dataset, {"name": files.files[0].name, "warnings": warnings})
            return report.report(self.trained, self._about, None, test, by, None)

    @contextmanager
    def _files(self, data: Any, labels: Any, given: Json) -> Iterator[Files]:
        """It takes the upload's options out of `given`."""
        variants, options = given.pop("variants", None), _read_options(given)
        with ExitStack() as stack:
            path, name = stack.enter_context(_on_disk(data))
            others = {
                field: stack.enter_context(_on_disk(each, are_labels=True))[0]
                for field, each in companions(data, labels, variants).items()
            }
            yield Files.uploaded(path, name, options, _OF_DATA, self.trained.as_like(), **others)


def _read_options(options: Json) -> ReadOptions:
    """It takes them out of `options`."""
    given = {name: options.pop(name) for name in UPLOAD_OPTIONS if name in options}
    if given.get("like") is not None:
        raise RiskminError(
            "like: without a server, a file is always read like the model's own.", "bad_option"
        )
    return Upload.model_validate(
        as_form(given) | {"file": UploadFile(io.BytesIO(), filename="file")}
    ).options()


@contextmanager
def _on_disk(data: Any, are_labels: bool = False) -> Iterator[tuple[Path, str]]:
    """A file that holds it, and that file's name for the user."""
    if is_address(data):
        raise RiskminError("Only a server reads an address. With a bundle, give a file's path.", "bad_option")
    if isinstance(data, str | os.PathLike) and Path(data).is_file() and not names_pictures(data):
        yield Path(data), Path(data).name
        return
    with ExitStack() as stack, temporary_folder() as folder:
        name, file = as_file(data, stack, are_labels)
        file.seek(0)
        with (folder / "file").open("wb") as copy:
            shutil.copyfileobj(file, copy)
        yield folder / "file", name


@contextmanager
def _as_riskmin_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise RiskminError(error.message, error.code) from None
    except ValidationError as error:
        raise RiskminError(describe_faults(error.errors(), skipped=0), "invalid_request") from None
