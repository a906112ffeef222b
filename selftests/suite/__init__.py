# SPDX-License-Identifier: MIT
"""`make test`, `make lint` and `make demo`.  See Documentation/testing.rst."""
