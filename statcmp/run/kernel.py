"""A Jupyter kernel on this interpreter."""

import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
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

    def client(self, **options: Any) -> Any:
        # papermill leaves its client open on a kernel that it did not start.
        self.clients.append(super().client(**options))
        return self.clients[-1]


@contextmanager
def running_kernel(cwd: Path | None, environment: Mapping[str, str], first: str = "") -> Iterator[Kernel]:
    """Start a kernel, which runs the code `first` while the caller prepares its notebook."""
    kernel = Kernel()
    arguments = ["--HistoryManager.enabled=False", *[f"--IPKernelApp.exec_lines={first}"] * bool(first)]
    kernel.start_kernel(cwd=cwd, env=os.environ | dict(environment), extra_arguments=arguments)
    is_busy = False
    try:
        yield kernel
    except KeyboardInterrupt:
        is_busy = True
        raise
    finally:
        for client in kernel.clients:
            client.stop_channels()
            client.context.destroy()
        # `shutdown_kernel` interrupts first, which makes the kernel print an error.
        if is_busy:
            kernel.signal_kernel(signal.SIGTERM)
        else:
            kernel.request_shutdown()
        kernel.finish_shutdown(pollinterval=0.02)
        kernel.cleanup_resources()
