"""Numbers, money, dates, levels, vectors and words, from the text of cells."""
