"""What all families have in common: settings, results, folds, and the seams Family, Model and Run."""
