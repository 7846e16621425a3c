"""The `podsim` command."""

import signal
import sys

from podsim import _core


def main() -> int:
    # Python has taken these over. The command expects them as a shell leaves them.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
