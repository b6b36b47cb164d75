"""What INT8 may cost before the weights are tuned to it, and for how long they then are."""

TOLERANCE_DB, TUNING_STEPS = 0.05, 500
