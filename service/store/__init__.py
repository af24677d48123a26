"""What outlives a process: rows in a database, and folders of arrays."""
