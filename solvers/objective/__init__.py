"""What is minimised: losses and penalties, for two classes or many."""
