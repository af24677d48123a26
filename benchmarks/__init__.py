"""Speed and memory, measured through the API. docs/performance.md has the method."""
