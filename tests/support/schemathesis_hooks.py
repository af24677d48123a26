"""Schemathesis can crash as it spoils a form that holds bytes. With this hook, its files are text."""

import schemathesis
from hypothesis import strategies as st

schemathesis.openapi.format("binary", st.text())
