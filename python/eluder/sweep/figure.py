"""The regret curves of one environment, as files for a paper."""

from __future__ import annotations

import dataclasses
import io
import textwrap
import warnings
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.colors import TABLEAU_COLORS, to_hex
from matplotlib.figure import Figure

from eluder.plots import name_lines
from eluder.sweep.outcome import Outcome
from eluder.sweep.settings import Settings

_MOST_CURVES = 20
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": True,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.usetex": False,
}


class Drawing(NamedTuple):
    """A figure, and the colour and line style of each policy in it."""

    pdf: bytes
    png: bytes
    styles: dict[str, tuple[str, str]]
    lacks_glyphs: bool


def draw(outcome: Outcome, settings: Settings) -> Drawing:
    """Draw the best policies. It has no title, as a paper gives it a caption."""
    shown = [row.policy for row in outcome.ranks[:_MOST_CURVES]][::-1]
    # Styles go by the order in the file, so that a policy has the same one in every figure.
    cycle = [(to_hex(colour), dash) for dash in ("solid", "dashed") for colour in TABLEAU_COLORS]
    styles = dict(zip([n for n in outcome.result.regret if n in shown], cycle, strict=False))
    regret = {name: outcome.result.regret[name] for name in shown}
    labels = [textwrap.fill(name, 34) for name in shown]
    lines = sum(label.count("\n") + 1 for label in labels)

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure = Figure(figsize=(6.5, max(3.3, 0.7 + 0.18 * lines)), layout="constrained")
        axes = figure.add_subplot()
        colours, dashes = zip(*map(styles.__getitem__, shown), strict=True)
        axes.set_prop_cycle(color=colours, linestyle=dashes)
        dataclasses.replace(outcome.result, regret=regret).plot(axes, log_x=settings.log_x)
        if not settings.log_x:
            axes.set_xlim(left=0)
            axes.locator_params("x", nbins=5)
        means = np.array([curves.mean(axis=0) for curves in regret.values()])
        if settings.log_y and means.any():
            axes.set_yscale("log")
            axes.set_ylim(means[means > 0].min(), 1.3 * means.max())
        else:
            axes.set_ylim(bottom=0)
        # The legend lists the curves as they end, from the top.
        total = len(outcome.ranks)
        title = f"best {len(shown)} of {total}" if len(shown) < total else None
        beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
        name_lines(axes, axes.get_lines(), labels, title=title, fontsize=8, **beside)
        pdf, png = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=300)
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    lacks_glyphs = any(str(warning.message).startswith("Glyph") for warning in caught)
    return Drawing(pdf.getvalue(), png.getvalue(), styles, lacks_glyphs)
