"""The parameters of each analysis: one class for each, in the module of its name.

A class lists all its parameters but the `Roles` of the columns, which it inherits. A parameter that several
analyses take is an annotated type in `shared`, and a line such as `seed: Seed = 0` in each of their classes.
The library's keywords and docstrings, the command's flags and the checks of a batch file all follow from it.
"""
