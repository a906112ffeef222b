// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "log.h"
#include "util.h"

#define LINES_PER_PERIOD	20
#define PERIOD_MS		10000

void log_line(const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "bpe-target: %s\n", line);
}

bool log_has_room(void)
{
	static _Atomic uint64_t period, lines;
	uint64_t now = boottime_ms() / PERIOD_MS;

	if (atomic_exchange(&period, now) != now)
		lines = 0;
	return ++lines <= LINES_PER_PERIOD;
}
