"""Fitting models to the folds of a plan.

`specification` binds each model to a table, as a `ModelSpec`. `fitting` makes its `ModelFits`, through the
`cache` and the `workers`. `predictions` and `fitted` hold what a result keeps of them.
"""
