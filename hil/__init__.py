"""Hardware in the loop. Reserved in the import order; nothing lives here yet."""
