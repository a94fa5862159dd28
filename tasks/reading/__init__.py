"""Files into rows: formats, columns and labels."""
