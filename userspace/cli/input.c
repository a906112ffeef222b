// SPDX-License-Identifier: MIT
/* The FILE argument. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

int input_open(struct input *in, const char *path)
{
	if (!path || !strcmp(path, "-")) {
		*in = (struct input){ .name = "standard input", .fd = STDIN_FILENO };
		return 0;
	}
	*in = (struct input){ .name = path, .fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) };
	return in->fd < 0 ? errno_failure(path) : 0;
}
