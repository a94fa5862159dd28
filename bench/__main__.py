"""The program's entry. It imports the rest only once it can answer Ctrl-C."""

import signal
import sys

from bench import NOT_ON_WINDOWS


def main() -> None:
    if sys.platform == "win32":
        print("Error:", NOT_ON_WINDOWS, file=sys.stderr)
        sys.exit(2)
    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, interrupt)
    try:
        from bench import cli

        cli.main()
    except (KeyboardInterrupt, Exception):  # a library that is interrupted while it loads may raise any error
        if not interrupted:
            raise
        sys.exit(130)


if __name__ == "__main__":
    main()
