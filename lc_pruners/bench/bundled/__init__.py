"""Tables of real training runs, recorded by benchmarks/record_tables.py."""
