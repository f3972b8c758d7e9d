"""The entry point. A command's module is imported only when it runs, so that --help is fast."""

import re
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from apm.cli.arguments import parse_arguments
from apm.errors import UserError
from apm.utils.paths import DEFAULT_CONFIG_PATH

DISTRIBUTION = "artificial-prediction-markets"
_COMMAND_MODULES = {
    "evaluate": "apm.cli.evaluate",
    "fit": "apm.cli.fit",
    "info": "apm.cli.info",
    "merge": "apm.cli.merge",
    "predict": "apm.cli.predict",
    "prune": "apm.cli.prune",
    "run": "apm.cli.snakemake.launcher",
}


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM acts like Ctrl-C.
    try:
        _dispatch_command(parse_arguments(sys.argv[1:]))
    except (UserError, OSError) as error:
        sys.exit(f"Error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        message = "Interrupted."
        if sys.argv[1:2] in (["run"], ["evaluate"]):
            message += " The same command resumes."
        print(message, file=sys.stderr)
        sys.exit(130)


def _dispatch_command(options: Namespace) -> None:
    if options.command == "config":
        _write_config(options.file)
        return
    _require_workflow_extra(options.command)
    import_module(_COMMAND_MODULES[options.command]).run_command(options)


def _write_config(path: Path | None) -> None:
    text = DEFAULT_CONFIG_PATH.read_text(encoding="utf-8")
    if path is None:
        print(text, end="")
    elif path.exists():
        raise UserError(f"{path} exists. Delete it first, or choose another name.")
    else:
        path.write_text(text, encoding="utf-8")
        print(f"Wrote {path}. Edit it, and pass it with --configfile.")


def _require_workflow_extra(command: str) -> None:
    from importlib.metadata import Distribution, PackageNotFoundError, requires

    with suppress(PackageNotFoundError):  # A checkout can run without being installed.
        requirements = "\n".join(requires(DISTRIBUTION) or [])
        required_names = re.findall(r"""(?m)^([\w.-]+).*extra == ['"]workflow""", requirements)
        if not all(any(Distribution.discover(name=name)) for name in required_names):
            raise UserError(
                f"`apm {command}` needs the workflow extra. Install it with: "
                f'pip install "{DISTRIBUTION}[workflow]"'
            )
