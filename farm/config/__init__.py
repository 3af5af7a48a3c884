"""The options, each declared once, and the settings that they make."""
