"""Every example in the manual runs, every link leads somewhere, and the reference is current."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page: re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}
ELSEWHERE = re.compile(r"(?m)^(make|pip|dask) .*|.*--scheduler.*")
"""CI itself installs and runs make, and test_cluster.py runs a cluster."""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLES[page]], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for language, code in EXAMPLES[page]:
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            subprocess.run(["sh", "-ec", ELSEWHERE.sub("", code)], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if section:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert section in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_reference_is_current():
    page = runpy.run_path(ROOT / "docs" / "make_api.py")["page"]()
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == page, "run python docs/make_api.py"
