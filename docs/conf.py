"""The manual as a site: `sphinx-build -W -c docs . site`, from the top of the repository.

The top is the source, so that the pages' links work both there and as plain Markdown.
"""

import apm

project, version = "apm", apm.__version__
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
myst_heading_anchors = 3
html_theme, html_title = "furo", f"apm {version}"
html_copy_source = False
html_show_copyright = False
