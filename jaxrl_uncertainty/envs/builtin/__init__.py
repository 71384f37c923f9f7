"""The tasks that `make_env` knows by name."""
