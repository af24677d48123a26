"""The REST service: routes, schemas, data and storage."""

import os
from contextlib import suppress

with suppress(ImportError):  # on Windows, where only the client runs
    import resource

    # Arrow's own allocator reserves a gigabyte at once, and a limit on the process counts that as used.
    if resource.getrlimit(resource.RLIMIT_DATA)[0] != resource.RLIM_INFINITY:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
