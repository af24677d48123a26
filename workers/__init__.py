"""The processes that run training jobs."""
