/* SPDX-License-Identifier: MIT */
/* Messages for the operator, a line each on standard error. */
#ifndef TARGET_LOG_H
#define TARGET_LOG_H

#include <stdbool.h>

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool log_has_room(void);

/* Rate-limited, for messages that a host can trigger at will. */
#define log_limited(...)	(log_has_room() ? log_line(__VA_ARGS__) : (void)0)

/* For start-up, where a function says what is wrong and returns -1. */
#define fail(...)		(log_line(__VA_ARGS__), -1)

#endif /* TARGET_LOG_H */
