"""The exceptions of the core. Their text names the offending value and a way out."""


class Error(Exception):
    """Any failure of tilebind."""


class BadInput(Error, ValueError):
    """A request, file or variable is malformed or cannot be met."""


class NotFound(Error, LookupError):
    """A well-formed name matches nothing."""


class Unavailable(Error, RuntimeError):
    """A runtime or driver is not installed."""


class Failed(Error, RuntimeError):
    """The system or a driver refused."""
