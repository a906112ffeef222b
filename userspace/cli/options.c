// SPDX-License-Identifier: MIT
/* The values of options that several commands have. */
#include <errno.h>
#include <string.h>

#include "cli.h"

static const char *const backends[] = {
	[BPE_BACKEND_AUTO] = "auto",
	[BPE_BACKEND_DEVICE] = "device",
	[BPE_BACKEND_HOST] = "host",
};

const char *backend_name(enum bpe_backend backend)
{
	return backends[backend];
}

enum bpe_backend parse_backend(const char *arg)
{
	for (size_t i = 0; i < ARRAY_SIZE(backends); i++)
		if (!strcmp(arg, backends[i]))
			return i;
	usage_error("--backend is auto, device or host, not '%s'", arg);
}

/* Returns what follows the digits that @arg begins with, or NULL if they are no number to @max. */
const char *parse_number(const char *arg, uint64_t max, uint64_t *value)
{
	char *end;

	if (*arg < '0' || *arg > '9')
		return NULL;
	errno = 0;
	*value = strtoull(arg, &end, 10);
	return errno || *value > max ? NULL : end;
}

uint32_t parse_threads(const char *arg)
{
	uint64_t nr;
	const char *end = parse_number(arg, UINT32_MAX, &nr);

	if (!end || *end || !nr)
		usage_error("-j takes a number of threads, 1 or more, not '%s'", arg);
	return nr;
}
