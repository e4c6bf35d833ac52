"""Jinja templates and C sources, read as package data."""
