"""The cases of benches/problems that `problems.py` solves, and what each must reach."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A case, and the limit that its value must reach: from above if it is a cost."""

    case: str
    references: str  # as the table shows them
    reference: float | None  # the one that the limit was set from, if it was set apart from one
    limit: float
    window: range | None = None  # if given, the value is the mean cost of these dates
    cpu_seconds: float = 120  # the most that training may take
    paths: int = 100_000  # the fewest to evaluate a total on
    peer_flags: str | None = None  # for peers/one_network.py; None where it is not raced

    @property
    def precision(self) -> float:
        """The standard error to get under: two of them tell the limit from the reference."""
        distance = 0 if self.reference is None else abs(self.limit - self.reference)
        return (distance or 0.002 * abs(self.limit)) / 2


# benches/problems/README.md has the sources. A window leaves out the start and the end of the
# horizon, which would both bias a comparison with a long-run reference.
ROWS = [
    Row("serial", "optimum 10.734", 10.734, 10.79, range(35, 70), peer_flags=""),
    Row("transshipment", "bound 7.546", 7.546, 7.60, range(22, 45), peer_flags=""),
    Row("box_lqr", "best seen 13.8", 13.8, 13.85, range(60, 110), peer_flags=""),
    Row("hydro_24", "bound 49.47e6; SDDP's policy 51.5e6 ± 0.3e6", 51.5e6, 50.9e6, peer_flags=""),
    Row(
        "hydro_120",
        "SDDP's published policy 217.5e6 ± 1.7e6",
        217.5e6,
        217.5e6,
        peer_flags="--steps 8000",
    ),
    Row("swing", "optimum 65.32", 65.32, 65.2),
    Row("pendulum", "a grid's policy 137.9; TD3 151.9", 137.9, 139.5),
    # The limit is the rolling LP's value, to well within the error of that value.
    Row(
        "site",
        "idle 31,656; rolling LP about 27,810; foresight about 27,220",
        None,
        27_800,
        cpu_seconds=300,
        paths=10_000,
    ),
    Row("replenishment", "the tuned rule 2,575; best seen 2,469", 2469, 2490),
    Row("replenishment_rule", "the same rule, declared; best seen 2,469", 2469, 2490),
    Row("cake", "optimum -2.13546", -2.13546, -2.14),
    Row("cake_log", "optimum 26.1954", 26.1954, 26.18),
    Row("cake_steep", "optimum -0.016058", -0.016058, -0.0162),
    Row("growth", "optimum -5.54393", -5.54393, -5.55),
    Row("heavy_penalty", "optimum 12", 12, 11.9),
]

# Whole numbers, choices, jumps and rare events.
DISCRETE = [
    Row("dual_sourcing", "optimum 25.02", 25.02, 25.12, range(25, 65)),
    Row("lost_sales_fixed", "optimum 11.463", 11.463, 11.53, range(20, 75)),
    Row("airline", "published policy 20,049; bound 20,436", 20_049, 20_150),
    Row("criss_cross", "optimum 2.829", 2.829, 2.85, range(250, 500)),
    Row("market_making", "optimum 68.277", 68.277, 68.2),
    Row("acrobot", "QR-DQN 69.1", None, 69),
    Row("replenishment_whole", "the tuned rule, rounded, 2,631", 2631, 2590),
    Row("catalogue", "optimum 104.07", 104.07, 104.6),
    Row("catalogue_wide", "optimum 104.07", 104.07, 104.6),
    Row("feed_in", "optimum 4.4211", 4.4211, 4.45),
    Row("pump", "optimum 2.27327", 2.27327, 2.29),
    Row("trucks", "optimum 8.495", 8.495, 8.56),
    Row("rare_loss", "optimum 10", 10, 10.1),
    Row("rarer_loss", "optimum 10", 10, 10.1),
    Row("pricing", "optimum 8.6468", 8.6468, 8.62),
    Row("fixed_cost", "optimum 1,558.7", 1558.7, 1561),
]

# Keep these out of any tuning. peers/held_out_optimum.py gives the references and the limits.
HELD_OUT = [
    Row("advertising", "optimum 4,222.5; best constant 2,677", 4222.5, 4191.6),
    Row("comet", "optimum 1.3148; best constant 390", 1.3148, 1.3279),
    Row("epidemic", "optimum 638.25; best constant 1,372", 638.25, 644.63),
    Row("fermenter", "optimum 6,548.99; best constant 5,536", 6548.99, 6528.7),
    Row("irrigation", "optimum 2,058.5; best constant 1,836", 2058.5, 2054.1),
    Row("lake", "optimum 792.97; best constant 727.2", 792.97, 791.65),
]

# The same kinds as DISCRETE. peers/discrete_optimum.py gives the references and the limits.
DISCRETE_HELD_OUT = [
    Row("auction", "optimum 42.427; best constant 29.6", 42.427, 42.170),
    Row("fishery", "optimum 880.70; best constant 126", 880.70, 871.89),
    Row("help_desks", "optimum 120.596; best constant 437", 120.596, 121.80),
    Row("road_trip", "optimum 374.46; best constant 983", 374.46, 378.21),
    Row("turbine", "optimum 207.67; best constant 749", 207.67, 209.74),
    Row("ward", "optimum 119.600; best constant 77.1", 119.600, 118.75),
]

# Cases of DISCRETE with other parameters. The catalogue's differs only in a slack bound.
OTHER = [
    Row("catalogue_other", "optimum 104.07", 104.07, 104.6),
    Row("feed_in_other", "optimum 4.9543", 4.9543, 5.0038),
    Row("fixed_cost_other", "optimum 2,589.9", 2589.9, 2610.6),
    Row("lost_sales_fixed_other", "optimum 1,651.2", 1651.2, 1667.7),
    Row("market_making_other", "optimum 12.385", 12.385, 12.342),
    Row("pricing_other", "optimum 23.726", 23.726, 23.708),
    Row("pump_other", "optimum 3.5146", 3.5146, 3.5286),
    Row("rare_losses", "optimum 441", 441, 445.41),
    Row("trucks_other", "optimum 8.375", 8.375, 8.4588),
]

# The cases that each named algorithm must solve too.
NAMED = ["cake", "growth"]
