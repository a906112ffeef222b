// SPDX-License-Identifier: MIT
/* Extent lists and the parameter block, for a namespace of any size.  See struct setup. */
#include "command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct input in = { data, len };
	struct job_device dev;
	struct setup setup;
	struct job job;

	take(&in, &setup, sizeof(setup));
	if (parse_command(&setup, &in, &dev, &job))
		job_free(&job);
	return 0;
}
