"""What users read: the terminal, the HTML report and files of scores."""
