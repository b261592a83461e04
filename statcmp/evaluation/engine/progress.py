"""Progress bars that reach the terminal and the notebook, and leave nothing in a stored notebook."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from tqdm import tqdm


class _KernelBar(io.StringIO):
    """Shows each redraw in a notebook's display, and in the terminal that started its kernel."""

    def __init__(self, terminal: TextIO | None) -> None:
        from IPython.display import display

        super().__init__()
        self.terminal = terminal
        self.notices: list[str] = []
        self.handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> int:
        # tqdm ends by writing blanks, which take the notices away too.
        shown = "\n".join([*self.notices, text.strip()]) if text.strip() else ""
        self.handle.update({"text/plain": shown}, raw=True)
        if self.terminal:
            self.terminal.write(text)
            self.terminal.flush()
        return len(text)


class Bar(tqdm):
    def __init__(self, *, file: Any, **options: Any) -> None:
        super().__init__(file=file, **options)
        self._file = file

    def tell(self, notice: str) -> None:
        """Show a line above the bar. A terminal keeps it."""
        if self.disable:
            return
        self.clear()
        terminal = self._file
        if isinstance(self._file, _KernelBar):
            self._file.notices.append(notice)
            terminal = self._file.terminal
        if terminal:
            print(notice, file=terminal, flush=True)
        self.refresh()


def _kernel_terminal() -> TextIO | None:
    try:
        # A kernel that captures its process's output keeps the original descriptor here.
        return open(sys.stderr.fileno(), "w", encoding="utf-8", closefd=False)
    except io.UnsupportedOperation:
        return sys.__stderr__


@contextmanager
def progress_bar(total: int, description: str, unit: str, *, show: bool = True) -> Iterator[Bar]:
    """A tqdm bar that appears after a second. Setting TQDM_DISABLE=1 hides it."""
    in_kernel = show and type(sys.stderr).__module__.startswith("ipykernel")
    terminal = _kernel_terminal() if in_kernel else sys.stderr
    on_screen = terminal is not None and terminal.isatty()
    with Bar(
        total=total,
        desc=description,
        unit=unit,
        file=_KernelBar(terminal) if in_kernel else terminal,
        leave=False,
        delay=1,
        ncols=78,
        ascii=sys.platform == "win32",
        mininterval=0.2 if on_screen else 2,
        miniters=1,
        **({} if show else {"disable": True}),
    ) as bar:
        yield bar
