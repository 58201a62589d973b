"""Long, seeded runs of a real daemon against the simulators: `python -m tests.soak --help`."""
