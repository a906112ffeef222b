// SPDX-License-Identifier: MIT
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "fuzz.h"

void broken(const char *file, int line, const char *promise)
{
	fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
	abort();
}

void take(struct input *in, void *buf, size_t len)
{
	size_t have = MIN(len, in->len);

	memset(buf, 0, len);
	memcpy(buf, in->data, have);
	in->data += have;
	in->len -= have;
}

uint8_t *repeat(struct input pattern, size_t len)
{
	uint8_t *buf = calloc(MAX(len, 1), 1);
	size_t done = MIN(pattern.len, len);

	REQUIRE(buf);
	memcpy(buf, pattern.data, done);
	for (; done && done < len; done *= 2)
		memcpy(buf + done, buf, MIN(done, len - done));
	return buf;
}

struct tok_vocab *generated_vocab(unsigned int index)
{
	static struct tok_vocab *vocabs[NR_VOCABS];
	struct tok_error error;
	char path[PATH_MAX];
	ssize_t len;

	if (vocabs[index])
		return vocabs[index];

	/* The vocabularies are beside the program, so that a finding is replayed with no set-up. */
	len = readlink("/proc/self/exe", path, sizeof(path) - sizeof("vocab-4294967295.json"));
	REQUIRE(len > 0);
	sprintf((char *)memrchr(path, '/', len) + 1, "vocab-%u.json", index);
	if (tok_vocab_load(path, &vocabs[index], &error))
		errx(1, "%s; `make fuzz` generates it", error.msg);
	return vocabs[index];
}
