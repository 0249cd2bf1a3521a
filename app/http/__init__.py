"""What every route shares: errors, security, strict requests, uploads and probes."""
