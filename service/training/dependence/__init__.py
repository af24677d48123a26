"""Finding the rows that are not independent, and the columns that only name a row.

`finding` is the way in. docs/held-out.md has the rules.
"""
