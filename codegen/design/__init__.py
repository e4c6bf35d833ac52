"""The choice of formats, and the proof of each choice."""
