"""Slow imports in a Jupyter kernel: saying what is loading, and deferring an interrupt until it has loaded.

Jupyter's Stop button raises KeyboardInterrupt. A library that is interrupted halfway through its import, as
torch is for seconds, stays broken or crashes.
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

lazy from IPython.display import display

POLL_SECONDS = 0.2


@contextmanager
def loading() -> Iterator[None]:
    """Announce the block's slow imports and defer an interrupt during them, in a kernel's cell only."""
    if not (
        type(sys.stderr).__module__.startswith("ipykernel")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler  # not in another such block
    ):
        yield
        return
    watch = _ImportWatcher()
    watch.start()
    signal.signal(signal.SIGINT, watch.on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        watch.is_over.set()
        watch.join()
    if watch.interrupt_pending:
        raise KeyboardInterrupt


class _ImportWatcher(threading.Thread):
    """A thread that shows which library is being imported, and then delivers a deferred interrupt."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.is_over = threading.Event()
        self.interrupt_pending = False
        self.shown = ""
        self.notice: Any = None

    def on_interrupt(self, number: int, frame: FrameType | None) -> None:
        self.interrupt_pending = bool(_library_loading(frame))
        if not self.interrupt_pending:
            raise KeyboardInterrupt

    def run(self) -> None:
        while not self.is_over.wait(POLL_SECONDS):
            if library := _library_loading(sys._current_frames()[threading.main_thread().ident or 0]):
                notice = "Stopping once {} has loaded…" if self.interrupt_pending else "Loading {}…"
                self._show(notice.format(library))
            else:
                self._show("")
                if self.interrupt_pending:
                    _thread.interrupt_main()  # calls on_interrupt again, which now raises
        self._show("")

    def _show(self, text: str) -> None:
        if text == self.shown:
            return
        # The display is empty at its start and its end, so timing never changes what a notebook stores.
        self.notice = self.notice or display({}, raw=True, display_id=True)
        self.notice.update({"text/plain": text} if text else {}, raw=True)
        self.shown = text


def _library_loading(frame: FrameType | None) -> str:
    """Name the outermost package, other than statcmp, that is being imported in this frame's stack."""
    packages = [
        caller.f_globals["__name__"].partition(".")[0]
        for caller, _ in walk_stack(frame)
        if caller.f_code.co_name == "<module>" and "__name__" in caller.f_globals
    ]
    return next((name for name in reversed(packages) if name not in ("statcmp", "__main__")), "")
