# SPDX-License-Identifier: MIT
"""`make bench`: speed, memory and link traffic, each beside a peer."""
