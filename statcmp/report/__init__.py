"""From results to tables, figures and sentences, and from a notebook to HTML."""
