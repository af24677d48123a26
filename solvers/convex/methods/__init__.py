"""The solvers. Each is a generator that yields steps, and neither stops itself nor proves anything."""
