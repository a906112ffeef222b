/* SPDX-License-Identifier: MIT */
/* NVMe/TCP: one connection, which is one queue. */
#ifndef TARGET_TCP_H
#define TARGET_TCP_H

#include "target/nvme/controller.h"

/* The queue owns @fd, a non-blocking socket, unless this returns NULL. */
struct queue *tcp_new(struct target *target, int fd);

/* Returns when the connection has ended and none of its commands is left. */
void tcp_serve(struct queue *queue);
void tcp_free(struct queue *queue);

#endif /* TARGET_TCP_H */
