"""The Slack adapter. Importing the package alone loads no SDK."""
