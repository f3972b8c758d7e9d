"""The log file of a job."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from apm.errors import UserError
from apm.utils.messages import format_error
from apm.utils.redaction import RedactingFormatter

_STARTED = "Started"
_FAILED = " FAILED: "
_FINISHED = " Finished after "
_INTERRUPTED = " Interrupted by a signal"
_KILLED_MESSAGE = "A job was killed, perhaps for its memory or time. Its finished runs are kept."


@contextmanager
def log_job(path: Path) -> Iterator[None]:
    """Log the block's messages, warnings and traceback to `path`. Errors become `UserError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # It is then appended to, since worker processes also write to it.
    handler = logging.FileHandler(path, encoding="utf-8", delay=True)
    handler.setFormatter(RedactingFormatter("%(asctime)s %(message)s"))
    logger = logging.getLogger("apm")
    with ExitStack() as stack:
        stack.callback(handler.close)
        logging.root.addHandler(handler)
        stack.callback(logging.root.removeHandler, handler)
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)
        logging.captureWarnings(True)
        stack.callback(logging.captureWarnings, False)

        logger.info(_STARTED)
        try:
            yield
        except KeyboardInterrupt:
            logger.info(_INTERRUPTED)
            raise
        except Exception as error:
            message = format_error(error)
            if not isinstance(error, UserError):
                message += f" (see {path.resolve()})"
            logger.exception("%s%s", _FAILED, message)
            raise UserError(message) from error
        logger.info("%s%.2f s of CPU time", _FINISHED, time.process_time())


def list_logged_errors(logs_directory: Path, start_time: float) -> list[str]:
    """Return the distinct error messages of the jobs that have failed since `start_time`."""
    messages = []
    for path in sorted(logs_directory.rglob("*.log")):
        if path.stat().st_mtime < start_time:
            continue
        text = path.read_text("utf-8", "replace")
        # Snakemake and its executors also write logs here.
        is_job_log = text.partition("\n")[0].endswith(f" {_STARTED}")
        if is_job_log and _FINISHED not in text and _INTERRUPTED not in text:
            errors = [line.partition(_FAILED)[2] for line in text.splitlines() if _FAILED in line]
            messages.append(errors[-1] if errors else f"{_KILLED_MESSAGE} (see {path.resolve()})")
    return list(dict.fromkeys(messages))
