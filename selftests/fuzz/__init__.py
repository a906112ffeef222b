# SPDX-License-Identifier: MIT
"""The fuzzers: see Documentation/fuzzing.rst."""
