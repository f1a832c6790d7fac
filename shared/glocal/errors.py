"""Failures that a user can mend. Each message names the cause and the remedy."""


class GlocalError(Exception):
    """Shown as one message with no traceback; the command exits with `exit_code`."""

    exit_code = 1


class InputError(GlocalError, ValueError):
    """A file, a setting or a message is missing, malformed or unfit for the job."""

    exit_code = 3


class LinkError(GlocalError):
    """A broker, a server or a device cannot be reached, or refuses us."""

    exit_code = 4


class StateError(GlocalError):
    """A state folder is missing, in use, damaged, full or from a newer release."""

    exit_code = 5


class MissingExtraError(GlocalError):
    """The command needs packages that are not installed."""

    exit_code = 6
