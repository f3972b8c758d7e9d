"""Follow each tutorial: save its files, run its commands, and compare their output."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = sorted((Path(__file__).parents[1] / "docs").glob("tutorial-*.md"))


def make_output_pattern(expected_output):
    """Return a regex for output with collapsed whitespace. An ellipsis matches any text."""
    parts = re.split(r"\.\.\.(?!\.)", " ".join(expected_output.split()))
    return ".*".join(re.escape(part.strip()) for part in parts)


def run_shell_script(script, directory):
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["sh", "-ec", script],
        cwd=directory,
        env=os.environ | {"PATH": search_path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_tutorial_output(page, tmp_path):
    output = ""
    comparison_count = 0
    for language, text in CODE_BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            output = run_shell_script(text, tmp_path)
        elif language == "text":
            assert re.fullmatch(make_output_pattern(text), " ".join(output.split())), output
            comparison_count += 1
        else:
            file_name = text.split()[1]  # from the comment on the block's first line
            (tmp_path / file_name).write_text(text)
    assert comparison_count > 1
