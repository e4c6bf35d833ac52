"""Plants to control, and episodes on them."""
