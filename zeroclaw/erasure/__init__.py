"""What goes from a chat that stays when one person is forgotten. Pure."""
