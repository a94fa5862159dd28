"""A table as LaTeX, Markdown, a page, and on a terminal."""
