"""Failures as the user sees them: one line that names the cause, and a hint."""

import click


class PgrecError(click.ClickException):
    """A failure that the user can correct, so it is shown without a traceback."""

    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(f"{cause}\nHint: {hint}" if hint else cause)
