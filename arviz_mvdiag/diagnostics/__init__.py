"""ESS, R-hat, the stopping rule, mixing checks, regions and the summary."""
