"""How loops are compiled and run: numba, threads and vector instructions."""
