// SPDX-License-Identifier: MIT
/* The progress bar: one line of a terminal, redrawn with nothing but carriage returns. */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "corpus.h"

#define DEFAULT_COLUMNS	80
#define MIN_GAUGE	8
#define MAX_GAUGE	40

struct line {
	char text[160];
	int len;
	int room;
};

void progress_init(struct progress *bar, bool quiet)
{
	*bar = (struct progress){ .enabled = !quiet && isatty(STDERR_FILENO) };
}

/* Some terminals wrap as soon as their last column is written. */
static int usable_columns(void)
{
	struct winsize size;

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || !size.ws_col)
		return DEFAULT_COLUMNS - 1;
	return size.ws_col - 1;
}

static bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

/* A field is shown whole or not at all. */
static void add_field(struct line *line, const char *value, const char *unit)
{
	const char *gap = line->len ? "  " : "";

	if (line->len + (int)(strlen(gap) + strlen(value) + strlen(unit)) <= line->room)
		line->len += snprintf(line->text + line->len, sizeof(line->text) - line->len,
				      "%s%s%s", gap, value, unit);
}

static void add_gauge(struct line *line, double share)
{
	int width = MIN(line->room - line->len - (int)strlen("  []"), MAX_GAUGE);
	char gauge[MAX_GAUGE + 2] = "[";

	if (width < MIN_GAUGE)
		return;
	memset(gauge + 1, '-', width);
	memset(gauge + 1, '#', (size_t)(share * width));
	add_field(line, gauge, "]");
}

/* The work of an earlier run counts toward the percentage, but not toward the rate. */
static void compose(struct line *line, const struct bpe_corpus_status *status, double seconds)
{
	uint64_t total = status->input_total, done = status->input_done;
	double rate = done > status->input_resumed ? (done - status->input_resumed) / seconds : 0;
	double share = done < total ? (double)done / total : 1;
	char percent[8];

	if (!total) {
		add_field(line, as_bytes(done).text, "");
		add_field(line, as_bytes(rate).text, "/s");
		add_field(line, as_count(status->tokens).text, " tokens");
		return;
	}
	snprintf(percent, sizeof(percent), "%3d", (int)(share * 100));
	add_field(line, percent, "%");
	add_field(line, as_bytes(rate).text, "/s");
	if (rate > 0)
		add_field(line, as_duration((1 - share) * total / rate).text, " left");
	add_field(line, as_count(status->tokens).text, " tokens");
	add_gauge(line, share);
}

void progress_draw(struct progress *bar, const struct bpe_corpus_status *status, double seconds)
{
	struct line line = {};

	if (!bar->enabled || in_background())
		return;
	line.room = MIN(usable_columns(), (int)sizeof(line.text) - 1);
	compose(&line, status, seconds);
	fprintf(stderr, "\r%-*s", MIN(bar->drawn, line.room), line.text);
	bar->drawn = line.len;
}

/* The terminal may have echoed a ^C after the bar, so the whole line is blanked. */
void progress_erase(struct progress *bar)
{
	if (bar->drawn)
		fprintf(stderr, "\r%*s\r", usable_columns(), "");
	bar->drawn = 0;
}
