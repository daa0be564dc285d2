"""The Python interface. The command line only parses arguments and calls this."""
