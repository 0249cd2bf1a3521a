"""One database holds everything: the tables, and the bytes of datasets and models in chunks."""
