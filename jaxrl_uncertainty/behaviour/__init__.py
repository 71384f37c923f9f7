"""Models of learning and choice, fitted to logs."""
