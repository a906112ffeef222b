/* SPDX-License-Identifier: MIT */
/* The settings of nvmet's subsystem as a whole. */
#ifndef TARGET_SUBSYSTEM_H
#define TARGET_SUBSYSTEM_H

#include "scan.h"

/* Takes over the subsystem's names.  Returns false if it is missing or a setting is in the way. */
bool subsystem_follow(struct scan *scan);
/* Admits the hosts that nvmet admits, with their secrets. */
void subsystem_admit_hosts(struct scan *scan);

#endif /* TARGET_SUBSYSTEM_H */
