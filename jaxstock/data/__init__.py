"""From files and DataFrames to a Market, its features and its phases."""
