"""A Jupyter kernel on this interpreter."""

import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


class Kernel(KernelManager):
    def __init__(self) -> None:
        super().__init__(
            # With no folders to search, a stale kernelspec of the user's cannot win over this environment.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            kernel_name="python3",
            transport_encryption="auto",
            client_factory=AsyncKernelClient,
        )
        self.clients: list[Any] = []
        self.is_ending = False

    def client(self, **options: Any) -> Any:
        # papermill leaves its client open on a kernel that it did not start.
        self.clients.append(super().client(**options))
        return self.clients[-1]

    def end(self) -> None:
        """Ask the kernel to exit, without waiting until it has."""
        if self.is_ending:
            return
        self.is_ending = True
        if not self.is_alive():
            return
        if self.clients:
            # On a shutdown request, ipykernel 7 often hangs until it is killed.
            self.clients[-1].execute("get_ipython().ask_exit()", silent=True)
        else:
            self.request_shutdown()


@contextmanager
def running_kernel(cwd: Path | None, environment: Mapping[str, str], first: str = "") -> Iterator[Kernel]:
    """Start a kernel, which runs the code `first` while the caller prepares its notebook."""
    kernel = Kernel()
    # An empty profile, since the user's own may display every assignment, or change figures and numbers.
    profile = TemporaryDirectory(prefix="statcmp-ipython-", ignore_cleanup_errors=True)
    arguments = ["--HistoryManager.enabled=False", f"--ipython-dir={profile.name}"]
    if first:
        arguments.append(f"--IPKernelApp.exec_lines={first}")
    kernel.start_kernel(cwd=cwd, env=os.environ | dict(environment), extra_arguments=arguments)
    try:
        yield kernel
    except KeyboardInterrupt:
        # Asked to stop while busy, a kernel would print a traceback.
        kernel.signal_kernel(signal.SIGTERM)
        kernel.is_ending = True
        raise
    finally:
        kernel.end()
        kernel.finish_shutdown(pollinterval=0.01)
        for client in kernel.clients:
            client.stop_channels()
            client.context.destroy(linger=0)
        kernel.cleanup_resources()
        profile.cleanup()
