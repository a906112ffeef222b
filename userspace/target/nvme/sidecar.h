/* SPDX-License-Identifier: MIT */
/*
 * How the target presents itself as one more path of a subsystem of nvmet.  What
 * describes it to hosts changes nothing for a stand-alone target.
 */
#ifndef TARGET_SIDECAR_H
#define TARGET_SIDECAR_H

#include "fence.h"
#include "nvme.h"

struct identity;
struct target;

/* It starts zeroed. */
struct sidecar {
	struct fence fence;
	uint8_t fence_id[BPE_NVME_FENCE_ID_SIZE];
};

void sidecar_init(struct target *target, const uint8_t fence_id[BPE_NVME_FENCE_ID_SIZE]);
/* Takes the names and the controller ids, and cuts off the controllers that have other ids. */
void sidecar_set_identity(struct target *target, const struct identity *identity);

/* These come last, since they replace some of what a stand-alone target reports. */
void sidecar_describe_controller(const struct target *target, struct nvme_id_ctrl *id);
void sidecar_describe_namespace(const struct target *target, int fd, struct nvme_id_ns *id);

/* Fills in the Asymmetric Namespace Access log, and returns its size or 0. */
size_t ana_log(struct target *target, uint32_t cdw10, void *page);

#endif /* TARGET_SIDECAR_H */
