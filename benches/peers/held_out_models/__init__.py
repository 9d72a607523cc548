"""The models of benches/problems/src/held_out, each with a solver that does not use Costate."""

from .advertising import Advertising
from .comet import Comet
from .epidemic import Epidemic
from .fermenter import Fermenter
from .irrigation import Irrigation
from .lake import Lake
from .problem import Problem

PROBLEMS: dict[str, Problem] = {
    "advertising": Advertising(),
    "comet": Comet(),
    "epidemic": Epidemic(),
    "fermenter": Fermenter(),
    "irrigation": Irrigation(),
    "lake": Lake(),
}
