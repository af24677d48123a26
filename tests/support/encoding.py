"""What a preprocessor makes of rows."""

from scipy import sparse


def features(preprocessor, rows, gaps=False):
    """Of a dataset or of instances, which must draw no warning but for any `gaps` that they may have."""
    values, warnings = (
        preprocessor.encode_instances(rows) if isinstance(rows, list) else preprocessor.encode(rows)
    )
    assert not [each for each in warnings if not (gaps and each.code == "missing_input")]
    return (values.toarray() if sparse.issparse(values) else values).tolist()
