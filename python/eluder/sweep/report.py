"""One HTML page that needs no other file and no network."""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence
from importlib import resources

import jinja2

import eluder
from eluder._support.text import rounded
from eluder.sweep.figure import Drawing
from eluder.sweep.outcome import Outcome
from eluder.sweep.ranking import Rank, verdict
from eluder.sweep.settings import Settings


def page(
    settings: Settings, toml: str, outcomes: Sequence[Outcome], drawings: Sequence[Drawing]
) -> bytes:
    """Return the report."""
    engine = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    engine.filters.update(
        rounded=rounded,
        axis_position=_axis_position,
        verdict=verdict,
        base64=lambda data: base64.b64encode(data).decode(),
    )
    template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    sections = [*zip(outcomes, drawings, strict=True)]
    values = {"settings": settings, "toml": toml, "sections": sections, "eluder": eluder}
    return engine.from_string(template).render(values).encode()


def _axis_position(ranks: Sequence[Rank]) -> Callable[[float], str]:
    """Return where a value lies across a drawing that holds every paired interval."""
    low = min(row.above_best - row.above_best_half_width for row in ranks)
    high = max(row.above_best + row.above_best_half_width for row in ranks)
    return lambda value: f"{(value - low) / (high - low or 1):.1%}"
