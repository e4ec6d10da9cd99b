"""SIGHUP, which a process gets when its terminal or its ssh connection closes."""

import signal
import time

# The shell passes a hangup on, and the kernel sends another when the shell has ended.
_ECHO_SECONDS = 1.0


def treat_hangup_as_sigterm() -> bool:
    """False if SIGHUP is left as it is: ignored, as under `nohup`, or handled already. Main thread only."""
    last = -_ECHO_SECONDS

    def on_hangup(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last >= _ECHO_SECONDS:
            last = time.monotonic()
            signal.raise_signal(signal.SIGTERM)

    if signal.getsignal(signal.SIGHUP) != signal.SIG_DFL:
        return False
    signal.signal(signal.SIGHUP, on_hangup)
    return True
