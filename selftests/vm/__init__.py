# SPDX-License-Identifier: MIT
"""The VM runner.  See Documentation/testing.rst."""
