"""The site's settings. See developing.md for the command that builds it."""

import fastknn

project, release = "fastknn", fastknn.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_templates"]
templates_path = ["_templates"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only

default_role = "py:obj"  # a name in backquotes links to its entry, if it has one
autodoc_typehints = "none"  # the docstrings give types and shapes
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
strip_signature_backslash = True  # or the underscore of `classes_` is read as a link

html_theme = "furo"
html_title = f"fastknn {release}"
html_show_copyright = False
