"""Ctrl-C ends the command promptly and without a traceback, even during an import or in compiled code."""

import os
import signal
import socket
import sys
import threading
import time
from types import FrameType
from typing import Any, NoReturn

_GRACE_SECONDS = 1.2
_SHOW_CURSOR = "\x1b[?25h"


def exit_soon_after_ctrl_c(message: str) -> None:
    """Leaving without clean-up is safe, since every output is made to survive a kill."""

    def leave() -> NoReturn:
        os.write(2, f"{_SHOW_CURSOR if os.isatty(2) else ''}{message}\n".encode())
        os._exit(1)

    def interrupt(number: int, frame: FrameType | None) -> None:
        # A library that is being imported may turn the exception into another error, or be left half made.
        while frame is not None:
            if frame.f_code.co_name == "_find_and_load":
                leave()
            frame = frame.f_back
        raise KeyboardInterrupt

    def unraisable(event: Any) -> None:
        if isinstance(event.exc_value, KeyboardInterrupt):  # it fell into a callback, and would stop nothing
            leave()
        sys.__unraisablehook__(event)

    def watch() -> None:
        with heard, told:
            while heard.recv(1) != bytes([signal.SIGINT]):
                pass
            time.sleep(_GRACE_SECONDS)
            leave()

    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as for a job in the background
        return
    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = unraisable
    heard, told = socket.socketpair()
    told.setblocking(False)
    # Python's own handler waits for the main thread, but this is written to at once.
    signal.set_wakeup_fd(told.fileno())
    threading.Thread(target=watch, daemon=True).start()
