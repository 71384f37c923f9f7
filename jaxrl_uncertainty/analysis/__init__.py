"""Statistics and plots. They read a results Dataset and nothing else."""
