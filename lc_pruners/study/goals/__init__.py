"""What a trial must improve on: the incumbent's curve, its mean over folds, or a Pareto front."""
