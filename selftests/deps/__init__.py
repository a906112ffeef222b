# SPDX-License-Identifier: MIT
"""What the tests need from outside the checkout, fetched on first use."""
