"""Trees and charts as SVG and PNG. The server imports only `studio`, which has the rest drawn elsewhere."""
