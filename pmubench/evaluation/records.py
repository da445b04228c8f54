"""What is measured in one run. Every accuracy is a fraction, and every interval holds 95%."""

import base64
import zlib
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pmubench.errors import InputError
from pmubench.json_record import Record
from pmubench.placement.outcome import Placement

UNANSWERED = -1  # the predicted class of a fault that was called "no fault" or "does not fit the model"


class Rate(Record):
    """`right` of `total`, with Wilson's interval."""

    accuracy: float
    interval: tuple[float, float]
    right: int
    total: int


class Band(Rate):
    """The faults of one range of duration or resistance. The rate is that of the right line."""

    shortlist_coverage: float
    median_metres: float | None


class Confusion(Record):
    """The cells that are not zero. Classes index the feeder's lines, or FAULT_TYPES."""

    classes: int
    true: list[int]
    predicted: list[int]  # or UNANSWERED
    count: list[int]

    def matrix(self) -> np.ndarray:
        """(true, predicted + 1) counts; the last column holds the unanswered."""
        dense = np.zeros((self.classes, self.classes + 1), np.int32)
        dense[self.true, self.predicted] = self.count
        return dense

    def by_class(self) -> tuple[np.ndarray, np.ndarray]:
        """(classes,) how many faults of each class were right, and how many there were."""
        right = np.equal(self.true, self.predicted) * np.array(self.count)
        return (
            np.bincount(self.true, right, self.classes).astype(int),
            np.bincount(self.true, self.count, self.classes).astype(int),
        )


class Classification(Rate):
    """Precision, recall and specificity are means over the classes that occur among the faults."""

    precision: float
    recall: float
    f1: float  # the harmonic mean of the two above, as in the FSNR paper's Table V
    specificity: float
    confusion: Confusion = Field(repr=False)


class CrewMetrics(Record):
    """How far from the fault a crew is sent."""

    top_3: float
    within_one_hop: float  # the right line, or one that touches it
    median_metres: float | None  # along the feeder, over answered faults; None where the file has no lengths
    p95_metres: float | None
    shortlist_coverage: float  # how often the 95% list holds the fault
    shortlist_length: float  # its mean length
    unanswered: int  # each also counts as wrong
    # The rest were not measured in format 1.
    patrol_mean_metres: float | None = None  # over all faults; None where the file has no lengths
    patrol_p90_metres: float | None = None
    confident: int | None = None  # answers whose line was given a probability above 95%
    wrong_when_confident: float | None = None  # the share of those whose line was wrong


class Stress(Record):
    """The same trained locator on faults or measurements unlike its training's."""

    kind: str  # "unchanged", "noise", "lost PMU", "resistance", "load", "impedance" or "duration"
    value: float | str | None  # a share, a bus, ohms, a load level, a share, cycles
    label: str  # both in words: "noise 0.1%"
    location: Rate | None = None
    fault_type: Rate | None = None
    unanswered: int = 0
    unsolved: int = 0
    note: str = ""  # why there is no figure


class Pairing(Record):
    """What a paired test needs: which faults were met, and on which of them the line and type were right."""

    faults: str  # a digest
    line: str  # a bit a fault, deflated, in base 64
    fault_type: str
    # The rest are empty in format 1.
    point_faults: list[int] = []  # how many faults each operating point had
    point_right: list[int] = []  # and on how many of them the line was right
    batches: dict[str, list[float | None]] = {}  # the crew's figures in metres, on each tenth of the faults

    @model_validator(mode="after")
    def _points_agree(self) -> Self:
        if len(self.point_faults) != len(self.point_right) or min(self.point_faults, default=1) < 1:
            raise ValueError("point_faults and point_right must each count every operating point's faults")
        return self

    @classmethod
    def of(cls, faults: str, line: np.ndarray, fault_type: np.ndarray, **rest: Any) -> Self:
        return cls(faults=faults, line=_packed(line), fault_type=_packed(fault_type), **rest)

    def correct(self, what: str, count: int) -> np.ndarray:
        try:
            packed = zlib.decompress(base64.b64decode(getattr(self, what)))
        except (ValueError, zlib.error) as error:
            raise InputError(f"A run's pairing is damaged ({error}). Make its file again.") from error
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=count).astype(bool)


class Setting(Record):
    """What runs must share to be compared."""

    feeder: str
    locator: str  # with its options, as typed: "cnn,epochs=3"
    conditions: str  # of the test faults
    trained_under: str | None = None  # the conditions of the placement and the training, where they differ

    @property
    def setting(self) -> tuple[str, str, str, str]:
        """As a key."""
        return self.feeder, self.locator, self.conditions, self.trained_under or ""

    @property
    def conditions_in_words(self) -> str:
        training = f" (trained under {self.trained_under})" if self.trained_under else ""
        return f"{self.conditions} conditions{training}"


class Evaluation(Setting):
    """One locator on one set of PMUs, on held-out faults."""

    seed: int
    buses: list[str]  # the substation first
    location: Classification  # `location.confusion.by_class()` gives the accuracy by line
    fault_type: Classification
    crew: CrewMetrics
    by_type: dict[str, Rate] = Field(repr=False)  # location accuracy
    by_resistance: dict[str, Rate] = Field(repr=False)  # location accuracy, by a range of r_fault in words
    by_duration: dict[str, Band] = Field(default={}, repr=False)  # empty where the faults have no duration
    by_resistance_decade: dict[str, Band] = Field(default={}, repr=False)  # of r_fault plus any r_ground
    indistinguishable: list[list[str]] = Field(default=[], repr=False)  # groups of lines
    stress: list[Stress] = Field(default=[], repr=False)
    history: list[dict[str, float | None]] = Field(default=[], repr=False)  # an entry an epoch
    faults: dict[str, int]  # solved, by part: "train", "validation", "test"
    unsolved: dict[str, int]  # did not converge and were left out, by part
    seconds: dict[str, float]  # "train", "predict" and, in a run, "place"; as when first computed
    pairing: Pairing = Field(repr=False)

    def correct(self, what: str = "line") -> np.ndarray:
        """(test faults,) whether the "line" or the "fault_type" was right."""
        return self.pairing.correct(what, self.location.total)


class Run(Evaluation):
    """An evaluation, and the method that chose its buses."""

    method: str  # with its options, as typed: "fsnr-svm,C=500"
    placement: Placement = Field(repr=False)


class Failure(Setting):
    """A cell of a study that gave no run."""

    method: str
    seed: int
    message: str
    declined: bool = False  # the method says that it does not suit this problem


class Standing(Record):
    """One method over all seeds. Accuracies are for the line."""

    rank: int  # 1 + the number of methods that are significantly better, so tied methods share a rank
    method: str
    accuracy: float
    interval: tuple[float, float]
    patrol_mean_metres: float | None = None  # the mean over the seeds of each run's figure
    patrol_p90_metres: float | None = None
    behind: float  # the first method's accuracy minus this one's
    behind_interval: tuple[float, float]  # paired, and widened for the first having been picked as the best
    p_value: float  # of that difference, corrected for the number of pairs of methods
    ties: list[str]  # the methods from which it does not differ significantly
    buses: list[str]  # at the first seed
    pmus: float  # mean count over the seeds
    stability: float | None  # mean Jaccard overlap between seeds, the substation aside; None with one seed
    pmus_needed: float | None  # mean count that reached the target; None without one, or if a seed missed it


class Ranking(Setting):
    """The methods that met the same faults with the same locator, the best first."""

    seeds: list[int]
    faults: int  # over all seeds
    over_budget: bool = False  # these methods used more than their budget, so they are kept from the others
    # What the t-test ran over. None in a ranking that format 1 stored, which had no such test.
    clusters: Literal["seeds", "operating points", "faults"] | None = None
    standings: list[Standing]


def _packed(flags: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(np.packbits(flags).tobytes(), 9)).decode()
