"""Running Snakemake with its output in a log file, and one line of progress on the terminal."""

import re
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from tqdm import tqdm

from apm.cli.snakemake.markers import BUILD_PREFIX, ERROR_PREFIX, NOTICE_PREFIX
from apm.engine.build_directory import BuildDirectory
from apm.engine.progress_bar import show_progress
from apm.utils.processes import interrupt_process_tree
from apm.utils.redaction import redact_urls

_CANCEL_TIMEOUT_SECONDS = 20  # for Snakemake to cancel its jobs on a cluster
_ERROR_PATTERNS = (
    # A scheduler's rejection, as the Slurm executor and the generic one report it.
    r"(SLURM [^\n]*failed\. The error message was (?:'[^']*'|.+))",
    r"^(.+)\n\[.+\]\nError in rule .+\n +message: Error submitting",
    r"(\[Errno \d+\][^)\n]*)",
    r"^\w*(?:Error|Exception)\b(?! in rule).*:\n(.+)",
    r"rror: (.+)",
)


class WorkflowResult(NamedTuple):
    builds: list[BuildDirectory]
    error_messages: list[str]  # empty if Snakemake succeeded


def monitor_snakemake(
    command: list[str], environment: Mapping[str, str], log_path: Path
) -> WorkflowResult:
    builds: list[BuildDirectory] = []
    error_messages: list[str] = []
    last_lines = deque[str](maxlen=200)

    def read_output(lines: Iterable[str]) -> None:
        # Write errors are ignored, so that a full disk cannot hide the failure that it causes.
        with log_path.open("wb", buffering=0) as log_file:
            for line in map(redact_urls, lines):
                with suppress(OSError):
                    log_file.write(line.encode())
                last_lines.append(line)
                if line.startswith(BUILD_PREFIX):
                    builds.append(BuildDirectory(Path(line.removeprefix(BUILD_PREFIX).strip())))
                elif line.startswith(NOTICE_PREFIX):
                    tqdm.write(line.removeprefix(NOTICE_PREFIX).strip(), sys.stderr)
                elif line.startswith(ERROR_PREFIX):
                    error_messages.append(line.removeprefix(ERROR_PREFIX).strip())

    process = psutil.Popen(
        command, env=environment, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    reader = threading.Thread(target=read_output, args=[process.stderr], daemon=True)
    reader.start()
    try:
        with show_progress(builds):
            while process.poll() is None:
                time.sleep(0.05)
    except KeyboardInterrupt:
        interrupt_process_tree(process, _CANCEL_TIMEOUT_SECONDS)
        raise
    reader.join(5)
    if process.returncode == 0:
        return WorkflowResult(builds, [])
    if not error_messages:
        error_messages.append(f"{_extract_error(''.join(last_lines))} (see {log_path})")
    return WorkflowResult(builds, list(dict.fromkeys(error_messages)))


def _extract_error(output: str) -> str:
    """Return the cause of a failure that Snakemake itself reports."""
    for pattern in _ERROR_PATTERNS:
        if match := re.search(pattern, output, re.MULTILINE):
            return " ".join(match[1].split())
    return "Snakemake stopped."
