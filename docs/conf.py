"""Build the site with ``python -m sphinx -W docs docs/_build/html``."""

import tomllib
from pathlib import Path

from pygments.lexers import TextLexer
from sphinx.highlighting import lexers
from sphinx_gallery.sorting import ExplicitOrder

metadata = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
project, release = metadata["name"], metadata["version"]

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "code"
# Option values in docstrings must keep their straight quotes.
smartquotes = False

myst_heading_anchors = 3
# Fences marked "output" hold what the code above them printed: see run_snippets.py.
lexers["output"] = TextLexer()

autodoc_typehints = "none"
numpydoc_show_class_members = False

# The gallery's order is an object, which Sphinx cannot keep between builds.
suppress_warnings = ["config.cache"]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py",
    "within_subsection_order": ExplicitOrder(["projector_lamps.py", "dinner_chain.py", "*"]),
    "abort_on_example_error": True,
    "capture_repr": (),
    "download_all_examples": False,
    "image_srcset": ["2x"],
    "min_reported_time": float("inf"),
    "remove_config_comments": True,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {"index": []}
