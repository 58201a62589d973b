"""The Discord adapter. Importing the package alone loads no SDK."""
