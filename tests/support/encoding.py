"""What an encoder makes of rows."""

from scipy import sparse


def features(encoder, rows, gaps=False):
    """Of a dataset or of instances, which must draw no warning but for any `gaps` that they may have."""
    values, warnings = encoder.encode_instances(rows) if isinstance(rows, list) else encoder.encode(rows)
    assert not [each for each in warnings if not (gaps and each.code == "missing_input")]
    return (values.toarray() if sparse.issparse(values) else values).tolist()
