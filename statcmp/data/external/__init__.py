"""Reading new cases and external test sets in the terms of the table that a model learnt from."""
