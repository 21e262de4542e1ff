"""What a study should do next, and the runs for that."""
