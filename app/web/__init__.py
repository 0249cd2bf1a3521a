"""The pages, rendered on the same services as the API."""
