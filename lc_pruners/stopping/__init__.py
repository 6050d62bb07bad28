"""Whether a trial stops: the rules, the threshold, the safeguards, and their controller."""
