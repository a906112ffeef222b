// SPDX-License-Identifier: MIT
/* Installing signal handlers. */
#include <signal.h>

#include "cli.h"

/*
 * @signals ends with 0.  A signal that the parent had ignored, as a shell does for a
 * background job, stays ignored.
 */
void catch_signals(const int *signals, void (*handler)(int sig))
{
	for (; *signals; signals++)
		if (signal(*signals, handler) == SIG_IGN)
			signal(*signals, SIG_IGN);
}
