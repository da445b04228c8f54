"""A `Document` as Markdown, HTML, LaTeX and CSV."""
