"""What an encoder makes of rows."""

from scipy import sparse


def features(encoder, rows):
    """Of a dataset or of instances, which must draw no warning."""
    values, warnings = encoder.encode_instances(rows) if isinstance(rows, list) else encoder.encode(rows)
    assert not warnings
    return (values.toarray() if sparse.issparse(values) else values).tolist()
