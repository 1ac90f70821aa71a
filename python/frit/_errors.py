"""The errors that Frit raises. A failed call leaves its model usable."""


class Error(Exception):
    """The base of all Frit's errors."""


class ModelError(Error):
    """The graph or its file is invalid."""


class UnsupportedError(Error):
    """The model is valid, but needs something that Frit does not implement."""


class InputError(Error):
    """The arguments of the call that raised are wrong."""


class ResourceError(Error):
    """Memory ran out, or a stated limit was reached."""


class InternalError(Error):
    """A bug in Frit."""
