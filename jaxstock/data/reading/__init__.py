"""From files and DataFrames, as people save them, to columns with known meanings."""
