"""Results on matplotlib axes. Matplotlib and ArviZ are imported only when something is drawn."""
