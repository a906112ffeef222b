// SPDX-License-Identifier: MIT
/* Each thread's last failure, in words. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

static _Thread_local struct failure last;

static void append(const char *prefix, const char *text)
{
	size_t len = strlen(last.message);

	snprintf(last.message + len, sizeof(last.message) - len, "%s%s", prefix, text);
}

static __attribute__((format(printf, 2, 0))) void
record(unsigned int reason, const char *fmt, va_list args)
{
	vsnprintf(last.message, sizeof(last.message), fmt, args);
	last.reason = reason;
}

int fail(int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	record(BPE_REASON_NONE, fmt, args);
	va_end(args);
	return err;
}

int fail_errno(int err, const char *fmt, ...)
{
	char buf[128];
	va_list args;

	va_start(args, fmt);
	record(BPE_REASON_NONE, fmt, args);
	va_end(args);
	append(": ", strerror_r(-err, buf, sizeof(buf)));
	return err;
}

int fail_reason(int err, unsigned int reason, unsigned int nvme_status)
{
	if (reason == BPE_REASON_NONE)
		fail_errno(err, "the bpe module refused the request");
	else if (!reason_message(reason))
		fail_errno(err, "the bpe module's reason %u is newer than libbpe", reason);
	else if (reason == BPE_REASON_DEVICE)
		fail(err, "%s (NVMe status %#x)", reason_message(reason), nvme_status);
	else
		fail(err, "%s", reason_message(reason));
	last.reason = reason;
	return err;
}

/* As fail_reason(), but in other words than the reason's own. */
int fail_because(int err, unsigned int reason, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	record(reason, fmt, args);
	va_end(args);
	return err;
}

int fail_bad_result(void)
{
	return fail_reason(-EPROTO, BPE_REASON_BAD_RESULT, 0);
}

int fail_no_memory(void)
{
	return fail(-ENOMEM, "out of memory");
}

int fail_in(int err, const char *path)
{
	char cause[sizeof(last.message)];

	memcpy(cause, last.message, sizeof(cause));
	snprintf(last.message, sizeof(last.message), "%s", path);
	append(": ", cause);
	return err;
}

void failure_save(struct failure *failure)
{
	*failure = last;
}

int failure_restore(int err, const struct failure *failure)
{
	last = *failure;
	return err;
}

const char *bpe_error_message(void)
{
	return last.message;
}

unsigned int bpe_error_reason(void)
{
	return last.reason;
}
