"""Opening a model file for a command, with errors that name the command's options."""

from pathlib import Path

from apm.errors import UserError
from apm.persistence.model_file import ModelFile, ModelFileError, UntrustedError, read_model_file


def open_model_file(path: Path, trusted: bool, *, skips_pickles: bool = False) -> ModelFile:
    if trusted:
        from apm.engine.workers.user_modules import enable_user_modules

        enable_user_modules(Path.cwd())
    try:
        return read_model_file(path, trusted, skips_pickles=skips_pickles)
    except UntrustedError as error:
        raise UserError(f"{error.reason}. If you trust the file, add --trusted.") from error
    except ModelFileError as error:
        raise UserError(str(error)) from error
