/* SPDX-License-Identifier: MIT */
/* Listens, and gives each connection a thread. */
#ifndef TARGET_SERVER_H
#define TARGET_SERVER_H

#include "target/nvme/target.h"

/* Serves until @signal_fd has a signal other than SIGHUP, then ends every connection. */
int server_run(struct target *target, int signal_fd);

#endif /* TARGET_SERVER_H */
