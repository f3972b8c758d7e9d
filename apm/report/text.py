"""Formatting numbers, and escaping text for Markdown and LaTeX."""

import re

import pandas as pd

from apm.utils.messages import replace_control_characters

MISSING_VALUE = "\N{EN DASH}"
BETTER_MARK = "\N{SUPERSCRIPT PLUS SIGN}"
WORSE_MARK = "\N{SUPERSCRIPT MINUS}"

_LATEX_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    # Without braces, LaTeX parses these as arguments of the `\\` that ends the previous row.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        MISSING_VALUE: "--",
        "²": "$^2$",
        "±": r"$\pm$",
        "\N{BULLET}": r"$\bullet$",
        "\N{DAGGER}": r"$\dagger$",
        BETTER_MARK: "$^{+}$",
        WORSE_MARK: "$^{-}$",
    }
)


def format_number(value: float, format_spec: str = ".3f") -> str:
    return MISSING_VALUE if pd.isna(value) else format(value, format_spec)


def format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else format_number(value)


def escape_latex(text: str) -> str:
    return replace_control_characters(text).translate(_LATEX_ESCAPES)


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", replace_control_characters(text))
