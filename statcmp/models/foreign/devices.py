"""The torch device of every net inside an estimator."""

from collections.abc import Iterator
from typing import Any

from statcmp.models.foreign.parts import is_frozen, parts_of

# LightGBM and XGBoost have a `device` too, with other names and other builds.
TORCH_PACKAGES = {"statcmp", "skorch"}


def move_nets(estimator: Any, device: str) -> None:
    """Set the device of the nets that are on the CPU. One that names another device keeps it."""
    for net in _nets(estimator):
        if str(net.device) == "cpu":
            net.set_params(device=device)


def uses_device(estimator: Any) -> bool:
    return any(str(net.device) != "cpu" for net in _nets(estimator))


def _nets(estimator: Any) -> Iterator[Any]:
    for part in parts_of(estimator):
        packages = {kind.__module__.partition(".")[0] for kind in type(part).__mro__}
        if packages & TORCH_PACKAGES and not is_frozen(part) and "device" in part.get_params(deep=False):
            yield part
