"""Arrays in, matrices out."""
