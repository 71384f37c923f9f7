"""Every tabular agent on every environment, and what Dyna-BCQL's parts contribute."""
