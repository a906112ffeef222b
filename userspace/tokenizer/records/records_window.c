// SPDX-License-Identifier: MIT
#include "records_window.h"

static void set_bytes(struct tok_window *win, size_t len)
{
	win->p = win->buf;
	win->end = win->buf + len;
	memset(win->buf + len, '\n', WINDOW_PAD);
}

void tok_window_seek(struct tok_window *win, uint64_t pos)
{
	win->next = pos;
	set_bytes(win, 0);
}

void tok_window_slide(struct tok_window *win)
{
	const struct tok_records *records = win->records;
	size_t kept = window_left(win), len = win->size - kept;
	int ret;

	if (window_is_last(win))
		return;
	if (len > win->limit - win->next)
		len = win->limit - win->next;
	memmove(win->buf, win->p, kept);
	ret = records->read(records->arg, win->next, win->buf + kept, len);
	if (ret < 0) {
		win->err = ret;
		len = 0;
	}
	win->next += len;
	set_bytes(win, kept + len);
}

bool tok_window_next_line(struct tok_window *win)
{
	for (;;) {
		const uint8_t *lf = memchr(win->p, '\n', window_left(win));

		win->p = lf ? lf + 1 : win->end;
		if (lf || window_is_last(win))
			return lf;
		tok_window_slide(win);
	}
}
