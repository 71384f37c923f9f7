"""Many runs at once, in tiles, on every core and host."""
