/* SPDX-License-Identifier: MIT */
/* systemd's watchdog, which kills a sidecar that has stalled before it can write much later. */
#ifndef TARGET_WATCHDOG_H
#define TARGET_WATCHDOG_H

#include <stdint.h>

/* Tells the service manager, if there is one, that we have started, and so starts its timer. */
void watchdog_start(void);

/*
 * Tells the service manager, if it asked, that we are alive.  It is not told while a write
 * has been under way for longer than a quarter of its timeout.
 */
void watchdog_feed(uint64_t longest_write_ms);

#endif /* TARGET_WATCHDOG_H */
