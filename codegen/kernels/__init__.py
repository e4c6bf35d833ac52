"""NAME_step in assembly for each core. Every kernel gives the bits of the portable C."""
