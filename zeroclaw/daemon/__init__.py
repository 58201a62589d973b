"""The long-running process: keeps bots connected, applies new settings, and can be watched."""
