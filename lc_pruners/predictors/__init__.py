"""Models that roll a learning curve forward."""
