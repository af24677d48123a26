"""Minimising risk plus a penalty, and proving how near the minimum a fit is."""
