"""Results, checkpoints and agents on disk."""
