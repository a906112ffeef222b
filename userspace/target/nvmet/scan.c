// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <string.h>
#include <sys/inotify.h>

#include "scan.h"

#define PREFIX	"bpe-target: "
#define PLAIN	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+,-./:_"

int scan_watch(const struct scan *scan, const char *folder)
{
	return inotify_add_watch(scan->inotify, folder, IN_MODIFY | IN_CREATE | IN_DELETE);
}

void scan_warn(struct scan *scan, const char *format, ...)
{
	va_list args;

	fputs(PREFIX, scan->findings);
	va_start(args, format);
	vfprintf(scan->findings, format, args);
	va_end(args);
	fputc('\n', scan->findings);
}

static void put_quoted(FILE *out, const char *word)
{
	if (*word && !word[strspn(word, PLAIN)]) {
		fputs(word, out);
		return;
	}
	fputc('\'', out);
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\''", out);
		else
			fputc(*word, out);
	}
	fputc('\'', out);
}

void scan_advise(struct scan *scan, const char *command, ...)
{
	va_list args;

	fputs("    ", scan->findings);
	va_start(args, command);
	for (; *command; command++) {
		if (*command == '@')
			put_quoted(scan->findings, va_arg(args, const char *));
		else
			fputc(*command, scan->findings);
	}
	va_end(args);
	fputc('\n', scan->findings);
}

void scan_log_new(const char *findings, const char *earlier)
{
	while (*findings) {
		const char *next = strstr(findings, "\n" PREFIX);
		size_t len = next ? (size_t)(next + 1 - findings) : strlen(findings);

		if (!memmem(earlier, strlen(earlier), findings, len))
			fwrite(findings, 1, len, stderr);
		findings += len;
	}
}
