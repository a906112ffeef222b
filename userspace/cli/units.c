// SPDX-License-Identifier: MIT
/* Sizes, counts and times as people read them. */
#include <inttypes.h>

#include "corpus.h"

struct figure as_bytes(double bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
	struct figure figure;
	size_t unit = 0;

	for (; bytes >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", unit && bytes < 99.95, bytes,
		 units[unit]);
	return figure;
}

struct figure as_count(uint64_t count)
{
	struct figure figure = {};
	char digits[24], *pos = figure.text;
	int len = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			*pos++ = ',';
		*pos++ = digits[i];
	}
	return figure;
}

struct figure as_duration(double seconds)
{
	unsigned int whole = seconds < UINT32_MAX ? seconds : UINT32_MAX;
	struct figure figure;

	if (whole < 60)
		snprintf(figure.text, sizeof(figure.text), "%.*f s", whole < 10, seconds);
	else if (whole < 3600)
		snprintf(figure.text, sizeof(figure.text), "%u min %02u s", whole / 60, whole % 60);
	else
		snprintf(figure.text, sizeof(figure.text), "%u h %02u min", whole / 3600,
			 whole / 60 % 60);
	return figure;
}
