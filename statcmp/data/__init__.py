"""Reading a table, giving its columns their roles, auditing it, and coding it as a design matrix.

Start at `prepare`, which takes a table through these steps:

1. `reading` turns a file or DataFrame into typed columns, and `provenance` records where they came from.
2. `roles.choices` applies what the user declared, in `parameters` or a `codebook`.
3. `roles.assignment` finds the outcome, predictors and patients, or raises `roles.questions`.
4. `roles.patients` and `roles.copies` form clusters, `privacy` hides rare levels, and `audit` adds findings.

The result is a `Dataset`. In each fold, `coding` and `imputation` then make a design matrix of it. For a
later table, `external` applies the `description` of the first one's columns.
"""
