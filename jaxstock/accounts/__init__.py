"""An account that is kept from one evening to the next: its settings, books and orders."""
