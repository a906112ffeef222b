// SPDX-License-Identifier: MIT
/* Long calls that leave the GIL to other threads, and still heed Ctrl-C. */
#include "native.h"

#include <time.h>

/* Taking the GIL from a busy thread costs 5 ms. */
#define CHECK_INTERVAL_MS	100

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

void gil_release(struct gil *gil)
{
	gil->thread = PyEval_SaveThread();
	gil->checked_ms = now_ms();
}

void gil_take(struct gil *gil)
{
	PyEval_RestoreThread(gil->thread);
}

/* Runs Python's signal handlers now and then.  If one raises, its exception stays set. */
bool gil_interrupted(struct gil *gil)
{
	bool raised;

	if (now_ms() - gil->checked_ms < CHECK_INTERVAL_MS)
		return false;
	gil_take(gil);
	raised = PyErr_Occurred() || PyErr_CheckSignals();
	gil_release(gil);
	return raised;
}
