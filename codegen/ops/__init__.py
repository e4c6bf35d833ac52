"""The operations of a program. Each has its reference, its range and its error rule."""
