"""Each notebook's parameters, declared once for the command, the notebook and batch files.

A notebook NAME has a module NAME here with a class `Parameters`. These modules import nothing heavy.
"""

from importlib import import_module

from statcmp.errors import unknown_name
from statcmp.run.parameters.base import RunParameters

COMMANDS = ("compare", "develop", "predictions", "scores", "logistic", "mlp")
NOTEBOOKS = (*COMMANDS, "summary", "validity", "study_sylhet", "study_yola")
LESSONS = ("learn_models", "learn_tests")  # notebooks to read, which take no parameters


def parameters_of(notebook: str) -> type[RunParameters]:
    if notebook not in NOTEBOOKS:
        raise unknown_name("notebook", notebook, NOTEBOOKS)
    return import_module(f"{__name__}.{notebook}").Parameters
