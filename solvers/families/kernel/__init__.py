"""Kernel machines: the exact SVM, and the Nyström approximation."""
