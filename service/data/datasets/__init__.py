"""From the pieces of files to a stored table or matrix, and what can be asked of one."""
