"""Running a trained model on users' own images."""
