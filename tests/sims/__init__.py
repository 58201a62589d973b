"""Loopback stand-ins for the platforms and the models, spoken to by the real SDKs."""
