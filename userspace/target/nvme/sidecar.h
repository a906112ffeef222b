/* SPDX-License-Identifier: MIT */
/*
 * How the target presents itself as one more path of a subsystem of nvmet.  For a
 * stand-alone target, these functions change nothing.
 */
#ifndef TARGET_SIDECAR_H
#define TARGET_SIDECAR_H

#include "fence.h"
#include "nvme.h"

#define MAX_CONTROLLER_ID	0xffef

struct target;

/* What a host must see on every path of the subsystem, or on only one. */
struct sidecar_identity {
	char serial[20 + 1];
	char model[40 + 1];
	uint16_t first_id, last_id;	/* controller ids that nvmet does not use */
};

/* It starts zeroed. */
struct sidecar {
	struct fence fence;
	uint8_t fence_id[BPE_NVME_FENCE_ID_SIZE];
	struct sidecar_identity identity;	/* under the target's lock */
};

void sidecar_set_identity(struct target *target, const struct sidecar_identity *identity);
/* Called with the target's lock held. */
void sidecar_id_range(const struct target *target, uint16_t *first, uint16_t *last);

/* These come last, since they replace some of what a stand-alone target reports. */
void sidecar_describe_controller(const struct target *target, struct nvme_id_ctrl *id);
void sidecar_describe_namespace(const struct target *target, int fd, struct nvme_id_ns *id);

/* Fills in the Asymmetric Namespace Access log, and returns its size or 0. */
size_t ana_log(const struct target *target, uint32_t cdw10, void *page);

#endif /* TARGET_SIDECAR_H */
