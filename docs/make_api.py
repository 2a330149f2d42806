"""Write api.md from the signatures and docstrings: python docs/make_api.py."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import eluder

HEAD = """# API reference

Every public name, with the first sentence of its docstring. `help()` shows the rest.
"""
MODULES = {
    "eluder": eluder,
    "eluder.environments": eluder.environments,
    "eluder.evaluate": eluder.evaluate,
    "eluder.theory": eluder.theory,
}
MEMBERS = {
    "feature policies": eluder.LinTS,
    "`PerArm`": eluder.PerArm,
    "index policies": eluder.BetaTS,
    "`ActionSet`": eluder.ActionSet,
    "`SimulationResult`": eluder.SimulationResult,
}
RESULTS = (eluder.evaluate.Estimate, eluder.SimulationResult)
"""Users get these from calls, and never make one."""


def call(name: str, thing: Any) -> str:
    """Return a name with its parameters, without their types."""
    if not callable(thing) or (isinstance(thing, type) and issubclass(thing, RESULTS)):
        return name
    parameters = inspect.signature(thing).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def table(title: str, things: dict[str, Any]) -> Iterator[str]:
    """Yield the lines of a section."""
    yield f"\n## {title}\n\n| Name | Meaning |\n|---|---|"
    for name, thing in things.items():
        text = " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())
        if text and (callable(thing) or inspect.isdatadescriptor(thing)):
            sentence = text.partition(". ")[0].rstrip(".").replace("|", "\\|")
            yield f"| `{call(name, thing)}` | {sentence}. |"


def page() -> str:
    """Return the whole page."""
    lines = [HEAD.rstrip()]
    for title, module in MODULES.items():
        lines += table(
            f"`{title}`", {name: getattr(module, name) for name in sorted(module.__all__)}
        )
    for title, kind in MEMBERS.items():
        names = [name for name in dir(kind) if not name.startswith("_")]
        lines += table(f"Members of {title}", {name: getattr(kind, name) for name in names})
    adapters = "[MABWiser](mabwiser.md) and for [river and coba](adapters.md)"
    protocols = "[`eluder.protocols`](experiments.md#your-own-policy-or-environment)"
    return "\n".join([*lines, f"\nSee also {protocols}, and the adapters for {adapters}.\n"])


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
