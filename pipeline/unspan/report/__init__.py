"""The results, as a table in the terminal, a page, figures and files for a paper."""
