"""The REST service: routes, schemas, data and storage."""
