"""Charts, and trees as PNG. The server imports only `studio`, which has the rest drawn elsewhere."""
