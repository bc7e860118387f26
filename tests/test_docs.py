"""Each page's `python` and `pycon` blocks run in order, in one namespace. A fence with `notest` does not."""

import doctest
import os
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from PIL import Image

import fastknn as fk

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(?:python|pycon)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page):
        session = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
        if session.examples:
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
            names = session.globs
        else:
            exec(compile(block, str(page), "exec"), names)
    plt.close("all")
    if os.environ.get("FASTKNN_REDRAW"):
        for picture in tmp_path.glob("*.png"):  # a palette makes the files a third of the size
            small = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(ROOT / "docs/pictures" / picture.name, optimize=True)


def test_links_lead_to_files_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = PAGES[0].read_text("utf-8")
    unlisted = [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme]
    assert unlisted == ["index.md"]  # the site's front page, which is the README


def test_the_reference_lists_every_public_name():
    listed = set((ROOT / "docs/api.rst").read_text("utf-8").split())
    inner = [
        f"{name}.{own}" for name in fk._MODULES for own in getattr(fk, name).__all__ if own not in fk.__all__
    ]
    assert [name for name in [*fk.__all__, *inner] if name not in listed] == []
