"""From a file to a typed table, an audited data set and a design matrix."""
