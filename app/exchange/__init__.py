"""Models leaving the service as files, and arriving as one."""
