"""Reading a table, giving its columns their roles, auditing it, and coding it as a design matrix."""
