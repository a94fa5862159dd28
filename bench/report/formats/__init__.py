"""A table as LaTeX, Markdown, CSV, a page, and on a terminal."""
