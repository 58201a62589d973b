"""From Markdown to pages: parse once into styled lines, pack the lines, spell them for a platform."""
