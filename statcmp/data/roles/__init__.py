"""The role of each column, and which rows belong together."""
