"""Rendering the Jinja templates. HTML is escaped automatically, and other formats by a filter."""

import base64
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml

from apm.report.text import escape_latex, escape_markdown, format_number, format_p_value
from apm.utils.messages import format_count
from apm.utils.paths import PACKAGE_DIRECTORY

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader([PACKAGE_DIRECTORY / "report" / "templates", PACKAGE_DIRECTORY]),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters.update(
    format_number=format_number,
    format_p_value=format_p_value,
    format_count=format_count,
    escape_latex=escape_latex,
    escape_markdown=escape_markdown,
    to_records=lambda table: table.to_dict("records"),
    index_by=lambda table, *columns: table.set_index(list(columns)).to_dict("index"),
    to_yaml=lambda value: yaml.safe_dump(
        value, sort_keys=False, allow_unicode=True, default_flow_style=None
    ),
)
_ENVIRONMENT.tests["missing"] = pd.isna


@dataclass(frozen=True)
class _EmbeddedFigure:
    caption: str
    png_base64: str
    is_plotted: bool  # The page omits a placeholder.
    counter: Iterator[int]  # shared by a page's figures, which are numbered as they are rendered

    def allocate_number(self) -> int:
        return next(self.counter)


def render_template(template_name: str, path: Path, /, **variables: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = _ENVIRONMENT.get_template(template_name).render(variables)
    path.write_text(text, encoding="utf-8", errors="replace")  # A file's name need not be UTF-8.


def render_page(
    template_name: str,
    output_directory: Path,
    captions: Mapping[str, str],
    plotted_names: Collection[str],
    /,
    *,
    extra_captions: Mapping[str, str] | None = None,
    **variables: Any,
) -> None:
    """Write report.html, and embed the saved figures that are in `plotted_names`.

    `captions` are those of the study's declared figures, by name. `extra_captions` are those of any
    others, such as a figure for each grid.
    """
    figures = {}
    counter = count(1)
    for name, caption in {**captions, **(extra_captions or {})}.items():
        png = (output_directory / "figures" / f"{name}.png").read_bytes()
        png_base64 = base64.b64encode(png).decode()
        figures[name] = _EmbeddedFigure(caption, png_base64, name in plotted_names, counter)
    render_template(template_name, output_directory / "report.html", figures=figures, **variables)
