"""What an alias was asked. Rows and ids lie in files, since a database cannot be made to forget."""
