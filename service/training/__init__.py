"""From a spec to a described model. Nothing here knows of HTTP, SQL, Celery or leases."""
