// SPDX-License-Identifier: MIT
/* Long calls that release the GIL and still respond to Ctrl-C. */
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
 * The check callback of struct bpe_encode_options.  It runs Python's signal handlers, and
 * if one raises, its exception stays set.  Taking the GIL from a busy thread costs 5 ms.
 */
int gil_check(void *gil)
{
	bool raised;

	gil_take(gil);
	raised = PyErr_Occurred() || PyErr_CheckSignals();
	gil_release(gil);
	return raised ? -EINTR : 0;
}
