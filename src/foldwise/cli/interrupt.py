"""Ctrl-C ends the command promptly, even while compiled code that cannot be interrupted is running."""

import os
import signal
import socket
import threading
import time

from foldwise.cli.terminal import err, notify

_GRACE_SECONDS = 1.2


def exit_soon_after_ctrl_c(message: str) -> None:
    """Leaving without clean-up is safe, since every output is made to survive a kill."""
    heard, told = socket.socketpair()
    told.setblocking(False)
    # Python's own handler waits for the main thread, but this is written to at once.
    signal.set_wakeup_fd(told.fileno())

    def watch() -> None:
        with heard, told:
            while heard.recv(1) != bytes([signal.SIGINT]):
                pass
            time.sleep(_GRACE_SECONDS)
            err.show_cursor()
            notify(message)
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
