"""The `driftline` command."""

import signal
import sys

from driftline import _native


def main() -> None:
    # The program listens for Ctrl-C itself.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _native.main(["driftline", *sys.argv[1:]])


if __name__ == "__main__":
    main()
