"""The settings of the manual's site, which `make docs` builds from the repository's root."""

import re
import shutil
from pathlib import Path

import statcmp

project, release = "statcmp", statcmp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
root_doc, include_patterns = "README", ["README.md", "CHANGELOG.md", "docs/*.md"]
myst_heading_anchors, myst_enable_extensions = 3, ["attrs_inline"]
autodoc_typehints, numpydoc_show_class_members, default_role = "none", False, "code"
html_theme, html_title, html_show_copyright = "furo", "statcmp", False


def _contents(readme: str) -> str:
    """Make the sidebar from the README's list of pages, which has a line for each part of the manual."""
    trees = []
    for caption, line in re.findall(r"^- \*\*(.+?):\*\* (.+)", readme.split("## Manual")[1], re.MULTILINE):
        pages = "\n".join(re.findall(r"\]\(([\w/-]+)\.md\)", line))
        trees.append(f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n")
    return "".join(trees)


def _api() -> str:
    names = {
        value: f"{module.__name__}.{name}"
        for module in (statcmp, statcmp.stats)
        for name in sorted(module.__all__, key=str.lower)
        if callable(value := getattr(module, name))
    }
    directives = [
        f".. autoclass:: {name}\n   :members:" if isinstance(value, type) else f".. autofunction:: {name}"
        for value, name in names.items()
    ]
    return "\n## Docstrings\n\n```{eval-rst}\n" + "\n\n".join(directives) + "\n```\n"


def _extend(app, page, source):
    """Add what only the site has, so that the pages stay plain Markdown in the repository."""
    source[0] = re.sub(r"(\]\((\.\./)?reports/[\w.]+\))", r"\1{.external}", source[0])
    if page == root_doc:
        source[0] += _contents(source[0])
    if page == "docs/reference":
        source[0] += _api()


def _skip_routing(app, kind, name, member, skip, options):
    """Leave out the methods that scikit-learn generates, whose docstrings link into its own site."""
    return True if name.endswith("_request") else None


def _finish(app, error):
    if error is None:
        shutil.copytree(Path(app.srcdir, "reports"), Path(app.outdir, "reports"), dirs_exist_ok=True)
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", _extend)
    app.connect("autodoc-skip-member", _skip_routing)
    app.connect("build-finished", _finish)
