"""What a search has found, and what to do next. It reads every finished trial."""
