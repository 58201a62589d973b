"""The Telegram adapter. Importing the package alone loads no SDK."""
