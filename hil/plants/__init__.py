"""Rigs that the host relays for."""
