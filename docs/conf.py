"""Sphinx's settings for `make docs`."""

import gapmeans

project, version = "gapmeans", gapmeans.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", f"gapmeans {version}"
html_show_copyright = False

default_role = "literal"
myst_heading_anchors = 3
napoleon_google_docstring = False
napoleon_use_ivar = True
autodoc_typehints = "none"
_ROUTED = "fit", "partial_fit", "predict", "score", "transform"
autodoc_default_options = {
    "members": True,
    "exclude-members": ", ".join(f"set_{name}_request" for name in _ROUTED),
}
