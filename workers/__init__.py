"""The processes that take jobs from the queue."""
