"""The one exception that means "your input is wrong", as opposed to a fault of ours."""


class InputError(ValueError):
    """A bad argument, setting or file. The commands print the message and exit with status 2."""
