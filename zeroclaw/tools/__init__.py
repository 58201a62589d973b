"""What the agent can do, and the one check that every call passes first."""
