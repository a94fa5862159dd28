"""What is kept on disk. No two machines write different things under one name, so merging is copying."""
