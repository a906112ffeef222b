#!/bin/sh
# SPDX-License-Identifier: MIT
#
# The part of `make conformance` that is quick enough for `make test`.

if [ ! -e "${BPE_VOCABS-}" ]; then
	echo "1..0 # SKIP BPE_VOCABS names no folder or archive of vocabularies"
	exit 4
fi
exec "$(dirname "$0")/run" --quick --tap "$BPE_VOCABS"
