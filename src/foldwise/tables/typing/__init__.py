"""From cells to typed columns. Times are parsed here and nowhere else."""
