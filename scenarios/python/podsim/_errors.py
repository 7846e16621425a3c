"""What podsim raises. There is one class for each exit code of the command."""


class Error(Exception):
    """The base of podsim's errors."""

    __module__ = "podsim"


class MachineError(Error, OSError):
    """The machine that podsim runs on failed, as with a full disk."""

    __module__ = "podsim"


class InputError(Error, ValueError):
    """The input is bad, or past a limit. The message gives its place and a hint."""

    __module__ = "podsim"


class StuckError(Error):
    """The workload cannot finish: a deadlock, a cut network or a dead chip."""

    __module__ = "podsim"


class InternalError(Error):
    """An invariant is broken, which is a bug in podsim."""

    __module__ = "podsim"


BY_EXIT_CODE = {1: MachineError, 2: InputError, 3: StuckError, 4: InternalError}
