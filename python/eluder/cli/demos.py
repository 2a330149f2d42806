"""Short comparisons that print a table and write a figure."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import eluder


def digits(plot: Path, runs: int, seed: int) -> None:
    """Guess each image's digit, learning only whether the guess was right."""
    pixels, labels = load_digits(return_X_y=True)
    environment = eluder.environments.Classification(pixels / 16, labels)
    dim, horizon = environment.dim, len(labels)
    templates = {
        "LinUCB": eluder.LinUCB(dim),
        "LinUCB, alpha=0.25": eluder.LinUCB(dim, alpha=0.25),
        "LinTS": eluder.LinTS(dim),
        "OFUL": eluder.OFUL(dim, noise_sd=0.5),
        "LinGreedy": eluder.LinGreedy(dim),
    }
    policies = {name: eluder.PerArm(rule, environment.arms) for name, rule in templates.items()}
    result = eluder.simulate(environment, policies, horizon=horizon, runs=runs, seed=seed)

    print(f"Handwritten digits: {horizon:,} images of {dim} pixels, in {runs} random orders.")
    print("A policy guesses each digit, and learns only whether it was right.")
    print(f"Regret counts mistakes; guessing at random makes {0.9 * horizon:,.0f}.\n")
    print(result.summary())
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = result.plot(figure.add_subplot())
    axes.set(title="Handwritten digits as a bandit", xlabel="images seen", ylabel="mistakes")
    figure.savefig(plot, dpi=150)
    print(f"\nWrote {plot}")
