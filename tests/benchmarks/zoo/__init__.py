"""Real PyMC runs whose right verdict is known: the yardstick of the mixing checks."""
