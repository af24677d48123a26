"""Finding the rows that are not independent, and the columns that only name a row.

`finding` is the way in. docs/validation.md has the rules.
"""
