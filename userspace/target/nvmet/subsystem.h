/* SPDX-License-Identifier: MIT */
/* The settings of nvmet's subsystem as a whole. */
#ifndef TARGET_SUBSYSTEM_H
#define TARGET_SUBSYSTEM_H

#include "scan.h"

/*
 * Locks the subsystem's folder against other sidecars, and keeps the lock in *@fd, which
 * starts as -1.  Returns false if the folder is missing or taken.
 */
bool subsystem_claim(struct scan *scan, int *fd);
/* Takes over the subsystem's names.  Returns false if a setting is in the way. */
bool subsystem_follow(struct scan *scan);
/* Admits the hosts that nvmet admits, with their secrets. */
void subsystem_admit_hosts(struct scan *scan);

#endif /* TARGET_SUBSYSTEM_H */
