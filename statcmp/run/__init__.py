"""Parameters, notebook execution, batches and the command line."""
