"""The exceptions that the command prints as one line, without a traceback."""


class UserError(ValueError):
    """An invalid file, config or command. The message names the cause in one line."""


class CellError(UserError):
    """An error that quotes a cell of the user's table. Reports show `public_message` instead."""

    def __init__(self, message: str, cell: str) -> None:
        super().__init__(message, cell)
        self.public_message = message.replace(repr(cell), "[text from the table]")

    def __str__(self) -> str:
        return self.args[0]
