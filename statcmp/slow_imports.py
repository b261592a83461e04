"""Slow imports in a Jupyter kernel: saying what is loading, and holding a Stop until it has loaded.

A library that is interrupted halfway through its import, as torch is for seconds, stays broken or crashes.
"""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType
from typing import Any

SECONDS_BETWEEN_LOOKS = 0.2


@contextmanager
def loading() -> Iterator[None]:
    """Watch over the block's imports. Outside a kernel's cell, and in another such block, do nothing."""
    if not (
        type(sys.stderr).__module__.startswith("ipykernel")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    ):
        yield
        return
    watch = _Watch()
    watch.start()
    signal.signal(signal.SIGINT, watch.on_stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        watch.is_over.set()
        watch.join()
    if watch.holds_stop:
        raise KeyboardInterrupt


class _Watch(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.is_over = threading.Event()
        self.holds_stop = False
        self.shown = ""
        self.notice: Any = None

    def on_stop(self, number: int, frame: FrameType | None) -> None:
        self.holds_stop = bool(_library_loading(frame))
        if not self.holds_stop:
            raise KeyboardInterrupt

    def run(self) -> None:
        while not self.is_over.wait(SECONDS_BETWEEN_LOOKS):
            if library := _library_loading(sys._current_frames()[threading.main_thread().ident or 0]):
                self._show(
                    f"Stopping once {library} has loaded…" if self.holds_stop else f"Loading {library}…"
                )
            else:
                self._show("")
                if self.holds_stop:
                    _thread.interrupt_main()
        self._show("")

    def _show(self, text: str) -> None:
        from IPython.display import display

        if text == self.shown:
            return
        # The display is empty at its start and its end, so timing never changes what a notebook stores.
        self.notice = self.notice or display({}, raw=True, display_id=True)
        self.notice.update({"text/plain": text} if text else {}, raw=True)
        self.shown = text


def _library_loading(frame: FrameType | None) -> str:
    """The outermost package but statcmp whose import this frame is a part of, if there is one."""
    names = [
        caller.f_locals["name"].partition(".")[0]
        for caller, _ in walk_stack(frame)
        if caller.f_code.co_name == "_find_and_load"
    ]
    return next((name for name in reversed(names) if name != "statcmp"), "")
