"""A trace in, its `Analysis` out: the one path through the guards, estimators and checks."""
