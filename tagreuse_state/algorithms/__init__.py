"""The registry of algorithms. It imports none of them, so that the command line starts fast."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tagreuse_state.errors import TagreuseError

MAX_ALGORITHMS = 64
SHARED_COUNTS = "resource_tags", "tag_pairs"
"""The folksonomy's tables that take the most time to keep up."""


class Parameter(NamedTuple):
    default: float
    lowest: float
    highest: float


class Workload(NamedTuple):
    """What is left of a run."""

    learned: float
    """Assignments."""
    swept: float
    """The assignments that are known at each scored post, summed."""
    novelty: float
    """Distinct tags per assignment."""
    threads: int


class Algorithm(NamedTuple):
    model: str
    """`module:Class` of its `Model`, within this package."""
    about: str
    parameters: Mapping[str, Parameter] = {}
    suggests: bool = False
    """Whether a run that has it suggests with it by default."""
    reads_titles: bool = False
    reads: tuple[str, ...] = SHARED_COUNTS
    """Which of these tables. It can't have the second without the first."""
    scored_at_once: int = 1
    """It ranks this many posts for little more than the price of one."""
    seconds: Callable[[Mapping[str, float], Workload], tuple[float, float]] | None = None
    """For learning and for scoring, if they can be long. The rates are from `sim:delicious`."""
    to_learn_faster: str = ""


_COUNTING = "counting:Counting"
_BY_RESOURCE = SHARED_COUNTS[:1]
_DECAY = {"d": Parameter(0.5, 0.01, 2.0)}
_BETA = {"beta": Parameter(0.5, 0, 1)}
_CF = Algorithm(
    "neighbours:Neighbours",
    "collaborative filtering: the tags that the most similar users gave the resource",
    {"neighbours": Parameter(20, 1, 1_000)},
    reads=_BY_RESOURCE,
    seconds=lambda _, work: (0, 1e-9 * work.swept),
)
_FOLKRANK = Algorithm(
    "folkrank:FolkRank",
    "personalised PageRank on the graph of users, resources and tags, less a neutral one",
    reads=(),
    scored_at_once=64,
    seconds=lambda _, work: (0, 8e-9 * work.swept / work.threads),
)
_FACTOR_SWITCHES = dict.fromkeys(
    [
        "frequent",
        "recent",
        "resource",
        "related",
        "titles",
        "popular",
        "text",
        "address",
        "similar",
        "meaning",
    ],
    Parameter(1, 0, 1),
)

ALGORITHMS = {
    "frequency": Algorithm(_COUNTING, "the user's most used tags", reads=()),
    "recency": Algorithm(_COUNTING, "the user's latest tags", reads=()),
    "semcon": Algorithm(
        _COUNTING, "the user's tags that most often occur with the resource's tags"
    ),
    "girp": Algorithm(_COUNTING, "frequency and recency, with an exponential decay", reads=()),
    "bll": Algorithm(
        _COUNTING,
        "frequency and recency, with a power-law decay: ACT-R's base-level learning",
        _DECAY,
        reads=(),
    ),
    "bll_ac": Algorithm(
        _COUNTING, "bll plus semantic context: ACT-R's whole activation equation", _DECAY
    ),
    "mp_r": Algorithm(_COUNTING, "the resource's most popular tags", reads=_BY_RESOURCE),
    "bll_ac_mp_r": Algorithm(_COUNTING, "a mix of bll_ac and mp_r", _DECAY | _BETA),
    "mp": Algorithm(_COUNTING, "the most popular tags of all", reads=()),
    "mp_u_r": Algorithm(
        _COUNTING,
        "a mix of the user's and the resource's most used tags",
        _BETA,
        reads=_BY_RESOURCE,
    ),
    "girptm": Algorithm(
        _COUNTING, "girp plus the resource's most popular tags", reads=_BY_RESOURCE
    ),
    "bll_mp_r": Algorithm(
        _COUNTING, "a mix of bll and mp_r, known as BLL+C", _DECAY | _BETA, reads=_BY_RESOURCE
    ),
    "cf_u": _CF,
    "cf": _CF._replace(about="cf_u plus the tags that the user gave the most similar resources"),
    "apr": _FOLKRANK._replace(about="Adapted PageRank: folkrank with nothing subtracted"),
    "folkrank": _FOLKRANK,
    "pitf": Algorithm(
        "pitf:Pitf",
        "pairwise interaction tensor factorisation. Here it learns online, a post at a time",
        {
            "factors": Parameter(64, 1, 256),
            "draws": Parameter(120, 0, 10_000),
            "rivals": Parameter(24, 1, 1_000),
            "rate": Parameter(0.07, 0.0001, 0.3),
            "regularisation": Parameter(0.01, 0, 1),
        },
        reads=(),
        seconds=lambda it, work: (
            0.5e-9 * work.learned * it["draws"] * (it["rivals"] + 4) * it["factors"],
            0.4e-9 * work.swept * work.novelty * it["factors"],
        ),
        to_learn_faster="lower its draws, as in pitf:draws=10, to trade accuracy for time",
    ),
    "adaptive": Algorithm(
        "adaptive:Adaptive",
        "tagreuse's own ranker, which learns online how to weigh many factors",
        _FACTOR_SWITCHES,
        suggests=True,
        reads_titles=True,
    ),
}

FORMULAS = tuple(name for name, it in ALGORITHMS.items() if it.model == _COUNTING)
"""Those that only read the folksonomy's counts, so that any run can answer with them."""
COUNTING = "frequency", "recency", "semcon", "girp", "bll", "bll_ac", "mp_r", "bll_ac_mp_r"
GROUPS = {
    "counting": COUNTING,
    "paper": ("frequency", "recency", "semcon", "girp", "bll", "bll_ac", "folkrank", "pitf"),
    "all": tuple(ALGORITHMS),
}
DEFAULT_ALGORITHMS = (*COUNTING, "mp", "adaptive")


class Choice(NamedTuple):
    """An algorithm with a value for each of its parameters."""

    name: str
    parameters: dict[str, float]

    @classmethod
    def parse(cls, text: str) -> Choice:
        """Read `name` or `name:parameter=value:...`."""
        name, *assignments = (part.strip() for part in text.lower().split(":"))
        if name not in ALGORITHMS:
            close = difflib.get_close_matches(name, ALGORITHMS, n=1)
            raise TagreuseError(
                f"unknown algorithm {name!r}{f' (did you mean {close[0]}?)' if close else ''}; "
                f"choose from {', '.join(ALGORITHMS)}, or a group: {', '.join(GROUPS)}"
            )
        known = ALGORITHMS[name].parameters
        values = {key: parameter.default for key, parameter in known.items()}
        for assignment in assignments:
            key, _, value = assignment.partition("=")
            if key not in known:
                raise TagreuseError(
                    f"{name} has no parameter {key!r}; it has {', '.join(known) or 'none'}"
                )
            values[key] = _checked(f"{name}'s {key}", value, known[key])
        return cls(name, values)

    @property
    def algorithm(self) -> Algorithm:
        return ALGORITHMS[self.name]

    def __str__(self) -> str:
        """The shortest spelling, which names the algorithm in results."""
        known = self.algorithm.parameters
        changed = {key: v for key, v in self.parameters.items() if v != known[key].default}
        return ":".join([self.name, *(f"{key}={value:.12g}" for key, value in changed.items())])


def _checked(label: str, text: str, parameter: Parameter) -> float:
    try:
        value = float(text)
        if parameter.lowest <= value <= parameter.highest:
            return value
    except ValueError:
        pass
    raise TagreuseError(
        f"{label} must be a number from {parameter.lowest:g} to {parameter.highest:g}, not {text!r}"
    )


def choose(algorithms: str | Iterable[str]) -> tuple[str, ...]:
    """Check and expand a list such as `paper,mp_r,bll:d=0.3`."""
    listed = algorithms.split(",") if isinstance(algorithms, str) else algorithms
    names = [name for it in listed if it.strip() for name in GROUPS.get(it.strip().lower(), [it])]
    chosen = tuple(dict.fromkeys(str(Choice.parse(name)) for name in names))
    if not 1 <= len(chosen) <= MAX_ALGORITHMS:
        raise TagreuseError(f"choose from 1 to {MAX_ALGORITHMS} algorithms, not {len(chosen)}")
    return chosen


def with_decays(algorithms: Iterable[str], decays: Sequence[str | float]) -> tuple[str, ...]:
    """Repeat each algorithm that has a decay, once for each of these."""
    decaying = {name: "d" in Choice.parse(name).parameters for name in algorithms}
    if not any(decaying.values()):
        having = ", ".join(name for name, it in ALGORITHMS.items() if "d" in it.parameters)
        raise TagreuseError(f"none of these algorithms has a decay; {having} do")
    return choose(
        f"{name}:d={d}" if has else name for name, has in decaying.items() for d in decays
    )
