# SPDX-License-Identifier: MIT
"""Python runs this as it starts.  It lists each call that libbpe completes in $BPE_CALLS.

Equal answers alone would also come from a plug-in that did nothing.
"""

import os
from typing import Any

import libbpe


def record(name: str) -> None:
    method = getattr(libbpe.Tokenizer, name)

    def recorded(self: Any, given: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = method(self, given, *args, **kwargs)
        with open(os.environ["BPE_CALLS"], "a") as calls:
            print(name, len(result if name == "encode" else given), file=calls)
        return result

    setattr(libbpe.Tokenizer, name, recorded)


record("encode")
record("decode_bytes")
