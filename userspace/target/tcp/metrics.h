/* SPDX-License-Identifier: MIT */
#ifndef TARGET_METRICS_H
#define TARGET_METRICS_H

#include "target/nvme/target.h"

/* The metrics in Prometheus's text format, or NULL when out of memory.  Pass it to free(). */
char *metrics_text(struct target *target);

#endif /* TARGET_METRICS_H */
