"""The cases with whole numbers, choices, jumps or rare events, as dynamic programs."""

from collections.abc import Callable
from functools import partial

from . import held_out, variants
from .program import Program

# From how fine a grid is to be. The cases without `_other` have published optima to check against.
PROGRAMS: dict[str, Callable[[int], Program]] = {
    "feed_in": partial(variants.feed_in, 0.15, 0.035),
    "feed_in_other": partial(variants.feed_in, 0.08, 0.12),
    "fixed_cost": partial(variants.fixed_cost, 50, 20),
    "fixed_cost_other": partial(variants.fixed_cost, 300, 35),
    "lost_sales_fixed_other": partial(variants.lost_sales_fixed, 25, 9),
    "market_making": partial(variants.market_making, 1000, 1e-5),
    "market_making_other": partial(variants.market_making, 200, 2e-3),
    "pricing": partial(variants.pricing, 6, 30),
    "pricing_other": partial(variants.pricing, 15, 80),
    "pump": partial(variants.pump, 12, 2),
    "pump_other": partial(variants.pump, 17, 3),
    "rare_losses": variants.rare_losses,
    "trucks": partial(variants.trucks, 100),
    "trucks_other": partial(variants.trucks, 4),
    "auction": held_out.auction,
    "fishery": held_out.fishery,
    "help_desks": held_out.help_desks,
    "road_trip": held_out.road_trip,
    "turbine": held_out.turbine,
    "ward": held_out.ward,
}
