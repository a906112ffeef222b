/* SPDX-License-Identifier: MIT */
/* The least HTTP that Prometheus needs: one page, on one thread, for a few clients at a time. */
#ifndef TARGET_HTTP_H
#define TARGET_HTTP_H

#include "target/nvme/target.h"

struct http;

/* Serves the metrics on the addresses of --metrics.  Logs why, if it returns NULL. */
struct http *http_start(struct target *target);
void http_stop(struct http *http);

#endif /* TARGET_HTTP_H */
