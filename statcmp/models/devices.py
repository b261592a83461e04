"""Where a stack of nets computes: choosing the device, moving numbers, and what is quickest on each."""

from functools import cache

import numpy as np
import torch
from threadpoolctl import threadpool_info
from torch import Tensor

from statcmp.errors import InputError, require_choice

DTYPES = {"float32": torch.float32, "float64": torch.float64}
# On a CPU a stack must fit in the cache. A GPU would idle on so little work, and has a gigabyte to spare.
ACCELERATOR_MULTIPLIER = 16
AVX_512_KERNELS = {"SkylakeX", "Cooperlake", "SapphireRapids"}  # as OpenBLAS names them


def storage_of(dtype: str, device: str | torch.device) -> tuple[torch.dtype, torch.device]:
    """Return the torch dtype and device with these names, or raise `InputError` if they cannot be used."""
    require_choice("dtype", dtype, DTYPES)
    try:
        found = torch.empty(0, dtype=torch.float32, device=device).device
    except RuntimeError, AssertionError, ImportError, TypeError:
        raise InputError(f"This installation of torch cannot use device {device!r}. Try 'cpu'.") from None
    if found.type == "mps" and dtype == "float64":
        raise InputError("Device 'mps' has no float64. Use dtype 'float32', or device 'cpu'.")
    return DTYPES[dtype], found


def is_cpu(device: str | torch.device) -> bool:
    return str(device).startswith("cpu")


def stack_multiplier(device: str | torch.device) -> int:
    """Return how many times larger than on a CPU a stack may be on this device."""
    return 1 if is_cpu(device) else ACCELERATOR_MULTIPLIER


def to_device(array: np.ndarray, like: Tensor) -> Tensor:
    """Convert an array to the dtype and device of `like`. It is cast on the CPU, as mps has no float64."""
    return torch.from_numpy(array).to(like.dtype).to(like.device)


def to_host(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().double().numpy()


def product(left: Tensor, right: Tensor, out: Tensor | None = None, *, plus: Tensor | None = None) -> Tensor:
    """Return each net's `left @ right + plus`.

    torch's BLAS leaves AVX-512 unused on AMD processors, where NumPy's is then over twice as fast. That is
    used only on one thread, since the two libraries' pools of threads would compete.
    """
    if not (numpy_has_avx_512() and left.is_cpu and torch.get_num_threads() == 1):
        return torch.bmm(left, right, out=out) if plus is None else torch.baddbmm(plus, left, right, out=out)
    if out is None:
        out = left.new_empty((*left.shape[:2], right.shape[2]))
    with np.errstate(all="ignore"):  # the trainers look for overflow themselves
        np.matmul(left.numpy(), right.numpy(), out=out.numpy())
    return out if plus is None else out.add_(plus)


def add_product(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Add each net's `left @ right` to `total`, in place."""
    return total.add_(product(left, right)) if numpy_has_avx_512() else total.baddbmm_(left, right)


@cache
def numpy_has_avx_512() -> bool:
    return any(pool.get("architecture") in AVX_512_KERNELS for pool in threadpool_info())


def tanh_in_place(values: Tensor) -> Tensor:
    """Apply tanh in place, on a CPU by NumPy, which on AMD processors is ten times as fast as torch."""
    if not values.is_cpu:
        return values.tanh_()
    array = values.numpy()
    np.tanh(array, out=array)
    return values
