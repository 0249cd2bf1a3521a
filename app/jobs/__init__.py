"""Work that is too long or too risky for the server's own process."""
