"""What each command does with its parsed options. Each imports only what it needs."""
