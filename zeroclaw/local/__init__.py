"""A model on this machine, for a config that names none."""
