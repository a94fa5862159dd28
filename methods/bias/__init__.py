"""What the shortcut is. A new file in this folder registers itself."""
