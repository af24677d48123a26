"""A type of model: which settings it takes, and how it is trained.

The command line makes its flags from the families, so a family's own module must be quick to import. It
imports its numerics, and with them numba, inside the methods that need them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from typing_extensions import TypeVar

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import Fit, StopReason
from riskmin.solvers.core.run import Run, Work
from riskmin.solvers.core.settings import RANKING_METRICS, FitSettings

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet
    from riskmin.solvers.core.stages import Stages

S = TypeVar("S", bound=FitSettings, default=Any)

# Units of work a second, on two ordinary cores. It is not measured as a job runs: the API and all of a job's
# workers must plan alike, and a busy machine must train the model that an idle one does.
PACE = 1e9


class Offer(NamedTuple):
    """A loss, a penalty and a solver that a family takes together."""

    loss: str | None = None
    penalty: str | None = None
    solver: str = "auto"
    certified: bool = False  # its models carry a duality gap, for lambda above 0


class Size(NamedTuple):
    """Of a job's data, as far as it is known before the features are made."""

    rows: int
    width: int
    entries: int
    classes: int
    fits: int  # that are held at once: the final one, and one for each fold
    feature_bytes: int = 0  # that each fit's own copy of the features takes
    encoding_work: float = 0.0
    is_sharded: bool = False  # the rows are on a cluster, and the memory in question is the job's worker's
    is_packed: bool = False  # genotypes, at two bits an entry
    is_sparse: bool = False  # a text, or a sparse matrix
    held_rows: int = 0  # whose scores are pooled for the held-out figures
    encoder_work: float = 0.0  # of a pretrained network. Unlike `encoding_work`, it is done once for all fits
    encoder_bytes: int = 0  # that it takes once it is loaded
    levels: int = 0  # of all the categories that are one code each

    @classmethod
    def of(cls, data: "TrainingSet", fits: int) -> "Size":
        return cls(data.features.height, data.features.width, data.features.entries, data.classes, fits)

    def of_share(self, share: float) -> "Size":
        """For this share of the rows."""
        entries = int(share * self.entries)
        return self._replace(
            rows=int(share * self.rows),
            width=min(self.width, entries),
            entries=entries,
            encoding_work=share * self.encoding_work,
            encoder_work=share * self.encoder_work,
        )


class Cost(NamedTuple):
    """Roughly, in units of work. See `PACE`."""

    first: float = 0.0  # for one fit to make a first model that is of some use
    whole: float = 0.0  # for all of `Size.fits` to finish, at most
    scoring: float = 0.0  # of one row, for a family that `fills_its_time`


class CheaperSettings(NamedTuple):
    """Settings that need less memory and time, and how a user would ask for them."""

    advice: str
    settings: FitSettings


class FoldFit(NamedTuple):
    model: Model
    stop_reason: StopReason
    meets_constraint: bool = True


class ModelType(ABC, Generic[S]):
    """What a spec's `model` can name: all that is needed to check such a spec, and to store its model."""

    name: str  # the spec's `model`, and the spec's field that holds the options
    Settings: type[Any] = FitSettings
    Options: type[Any] | None = None  # see `core/options.py`
    fields: Collection[str] = ()  # those that it takes, of the spec's fields that not every family does
    choices: Mapping[str, Sequence[str]] = {}  # for some of those: the only values that it takes
    fields_for_levels: Collection[str] = ()  # those of its `named_columns` that may name a category too
    offers: Sequence[Offer] = (Offer(),)
    raw_columns = False  # it takes a category as one code, a missing number as NaN, and no scaling
    skips_empty_columns = False  # its model is the same without the columns that no training row has
    most_scaled_bytes = math.inf  # of a matrix that it scales by default, at the cost of a copy for each fit
    takes_tags = False  # as well as one class for each row
    needs_image = False  # its rows must be images, of the shape in `settings.image` and with one scale
    out_of_bag = False  # its figures on training rows come from members that did not see those rows
    progress_note: str | None = None  # what a user needs to know to read its progress

    @abstractmethod
    def model_class(self) -> type[Model]: ...

    def settings(self, values: Mapping[str, Any]) -> S:
        """From those of `values` that its `Settings` have."""
        own = {each.name: values[each.name] for each in fields(self.Settings) if each.name in values}
        return self.Settings(**own | {"family": self.name})

    def missing_library(self) -> str | None:
        """If training needs one that is not installed: a message that says how to get it."""
        return None

    def resolved(self, settings: S, classes: int) -> S:
        """With what was left out filled in. Raises `Unsupported` for what cannot be trained."""
        if settings.tags:
            settings = self.for_tags(settings)
        if settings.metric in RANKING_METRICS and classes > 2:
            raise Unsupported(
                f"validation.metric {settings.metric} is for two classes, and there are {classes}."
            )
        filled: dict[str, Any] = {"options": settings.options or (self.Options and self.Options())}
        for name, values in self.choices.items():
            if (value := getattr(settings, name)) not in (None, "auto", *values):
                raise Unsupported(
                    f"model {self.name} cannot take {name} {value}. It takes: {', '.join(values)}."
                )
            if len(values) == 1 and name != "solver":
                filled[name] = values[0]
        return self.resolve(replace(settings, **filled), classes)

    def for_tags(self, settings: S) -> S:
        """Raises `Unsupported` unless it can give each tag a binary problem."""
        if not self.takes_tags:
            raise Unsupported(f"model {self.name} cannot predict tags. These can: linear, kernel and auto.")
        if settings.metric in RANKING_METRICS:
            raise Unsupported(f"validation.metric {settings.metric} is for two classes, and not for tags.")
        if settings.multiclass not in ("auto", "ovr"):
            raise Unsupported(f"multiclass {settings.multiclass} picks one class. For tags, leave it out.")
        return replace(settings, multiclass="ovr") if "multiclass" in self.fields else settings

    def resolve(self, settings: S, classes: int) -> S:
        """Its own part of `resolved`."""
        return settings

    def takes_packed(self, settings: S) -> bool:
        """Whether it can be fitted to genotypes as they are stored. Otherwise they are unpacked for it."""
        return False

    def takes_blocks(self, settings: S) -> bool:
        """Whether a fit seldom needs more than products and sums, which a `BlockMatrix` is quick at."""
        return False

    def named_columns(self, settings: S) -> dict[str, str]:
        """The columns that its options name, each with the field that does. See `settings.named`."""
        return {}

    def tunes(self, settings: S) -> bool:
        """Whether the settings leave something to be chosen by held-out rows."""
        return False

    def memory(self, settings: S, size: Size) -> float:
        """Bytes, roughly, beyond the stored dataset and the features."""
        return 0.0

    def cheaper_settings(self, settings: S) -> Iterator[Iterator[CheaperSettings]]:
        """The ways to need less memory and time. Each is a series of ever smaller jobs."""
        return iter(())


class Family(ModelType[S]):
    """A type that is trained by one fit. A subclass needs only `name`, `model_class` and `fit`."""

    fills_its_time = False  # a fit uses all the time that it is given, so each must get only its share
    draws_rows = True  # a fit draws samples of its rows or sets some aside, and so needs their `Split`
    resumes = False  # after a lost worker, its fits go on from `Run.checkpoint`
    warm_ups: Sequence[Mapping[str, Any]] = ()  # brief settings that reach kernels which its defaults do not
    worth_helping = 50_000  # entries, from which a fold takes longer than it takes another worker to begin

    @abstractmethod
    def fit(self, data: "TrainingSet", settings: S, run: Run) -> Fit:
        """`settings` are resolved. When `run` is out of time, return the best model so far."""

    def fit_fold(self, data: "TrainingSet", settings: S, run: Run) -> FoldFit:
        """`fit`, where only the model is wanted."""
        fit = self.fit(data, settings, run)
        return FoldFit(fit.model, fit.stop_reason)

    def shortfall(self, fit: Fit) -> str:
        """For the user of a fit that did not converge."""
        return f"Training was cut short ({fit.stop_reason}). The model is the best so far."

    def stages(self, data: "TrainingSet", fits: int, settings: S, run: Run) -> "Stages":
        """Where it `tunes`: what there is to choose from. So many `fits` will go through them together."""
        raise NotImplementedError

    def subproblems(self, data: "TrainingSet", settings: S, run: Run) -> Work:
        """For a helper: the binary subproblems that `fit` hands out, if it does."""
        raise NotImplementedError

    def check_shards(self, settings: S) -> None:
        """Raise `Unsupported` unless it can fit rows that are in shards on a cluster."""
        raise Unsupported(f"model {self.name} is trained on one machine")

    def cost(self, settings: S, size: Size) -> Cost:
        return Cost()

    def sized(self, settings: S, size: Size, work: float, times: Mapping[str, float]) -> dict[str, Any]:
        """For `auto`: the spec's fields that suit this size, and bring the whole cost near `work`.

        `times` asks for some options to be so many times their usual value.
        """
        return {}


def halvings(
    settings: FitSettings, option: str, start: int, spell: Callable[[int], Any] = int
) -> Iterator[CheaperSettings]:
    """The family's `option` at `start`, at half of that, and so on. `spell` makes its value from a count."""
    while start:
        options = replace(settings.options, **{option: spell(start)})
        yield CheaperSettings(
            f"{settings.family}.{option} {spell(start)}", replace(settings, options=options)
        )
        start //= 2
