"""Floating-point controllers. Imports nothing else of this project."""
