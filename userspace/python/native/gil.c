// SPDX-License-Identifier: MIT
/* Long calls that leave the GIL to other threads, and still heed Ctrl-C. */
#include "native.h"

void gil_release(struct gil *gil)
{
	gil->thread = PyEval_SaveThread();
}

void gil_take(struct gil *gil)
{
	PyEval_RestoreThread(gil->thread);
}

/*
 * A check for struct bpe_encode_options: it runs Python's signal handlers.  If one
 * raises, its exception stays set.  Taking the GIL from a busy thread costs 5 ms.
 */
int gil_check(void *gil)
{
	bool raised;

	gil_take(gil);
	raised = PyErr_Occurred() || PyErr_CheckSignals();
	gil_release(gil);
	return raised ? -EINTR : 0;
}
