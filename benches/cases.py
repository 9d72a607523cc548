"""The problems that `accuracy.py` solves, and what each must reach."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A case whose value must reach a limit, or else whose first action must be `order`."""

    case: str
    optimum: float
    limit: float | None = None
    order: int | None = None
    peer_flags: str | None = None  # tuned for this case; None where the peer lacks the model
    doubt: float = 0  # half the width of the interval that the optimum is known to lie in


def bracketed(case: str, low: float, high: float, limit: float, peer_flags: str) -> Row:
    return Row(case, (low + high) / 2, limit, peer_flags=peer_flags, doubt=(high - low) / 2)


# The optima are from peers/optimum.py, and `max_call`'s from Becker, Cheridito and Jentzen.
# `battery` has one for each forecast, so tests/solver/battery.rs judges it.
ROWS = [
    Row("lq", 54.2765, 54.32, peer_flags="--steps 100"),
    Row(
        "lq dim=100 start=0.1",
        5.41597,
        5.421,
        peer_flags="--steps 20 --passes 1 --polish 400 --rate 0.02",
    ),
    Row("hjb dim=2", 0.4179, 0.4190, peer_flags="--steps 200"),
    Row("hjb", 2.16350, 2.1645, peer_flags="--steps 100"),
    Row("hjb dim=100", 4.59068, 4.5917, peer_flags="--width 128 --rate 0.002"),
    Row("hedging", 0.10789, 0.1090, peer_flags="--steps 1000 --polish 4000"),
    Row("gas_storage", 0.1217, 0.10, peer_flags="--bins 48 --blur 0 --passes 4 --rate 0.005"),
    Row("microgrid", 32.83, 32.87, peer_flags="--steps 200"),
    bracketed("max_call", 26.138, 26.174, 26.13, ""),
    bracketed("max_call assets=50", 69.560, 69.945, 69.4, "--width 96 --rate 0.003 --steps 1000"),
    Row(
        "lost_sales lead_time=4",
        199.938,
        200.15,
        peer_flags="--passes 3 --rate 0.003 --polish 1000",
    ),
    Row("bakery", 92.223, order=53),
]

# Keep these out of any tuning. `max_call` has none, because peers/optimum.py cannot solve it.
UNTUNED = [
    "lq dim=3 start=-2 horizon=12",
    "lq dim=30 start=0.5 horizon=35",
    "hjb dim=1 start=1.5 horizon=10",
    "hjb dim=5 start=0.5 horizon=30",
    "hedging wealth=2 strike=108 horizon=8",
    "hedging wealth=10 strike=92 horizon=4",
    "gas_storage inject=0.3 withdraw=0.4 horizon=20",
    "gas_storage inject=0.13 withdraw=0.35 horizon=45",
    "microgrid capacity=2 switch_cost=0.5 horizon=20",
    "microgrid capacity=0.5 switch_cost=0.05 horizon=40",
    "lost_sales lead_time=2 penalty=9 horizon=20",
    "lost_sales lead_time=3 penalty=19 demand_mean=3",
    "bakery gain=5 loss=0.5 demand_mean=12 horizon=3",
]

# The models whose optimum comes from a grid, which `fine=2` doubles.
ON_A_GRID = {"hjb", "gas_storage", "microgrid"}
