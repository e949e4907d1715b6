"""The exceptions and the warning. Their messages are the command line's."""

import warnings


class Error(Exception):
    """Any failure of rectool's. `exit_code` is the one that the command would have."""

    exit_code = 1


class ConfigError(Error):
    """A setting is wrong, or does not fit the others."""


class DataError(Error):
    """The data is not as the job needs it."""


class DataWarning(UserWarning):
    """Something that may make a result misleading. Its message ends with its code."""


def error_for(exit_code: int, message: str) -> Error:
    error = {2: ConfigError, 3: DataError}.get(exit_code, Error)(message)
    error.exit_code = exit_code
    return error


def warn(code: str, message: str) -> None:
    warnings.warn(f"{message} ({code})", DataWarning, stacklevel=3)
