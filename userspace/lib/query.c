// SPDX-License-Identifier: MIT
/* Asking the module whether a file can be tokenized on its device. */
#include <errno.h>
#include <unistd.h>

#include <bpe/admin.h>

#include "internal.h"

static int ask_module(int module, int fd, unsigned int flags, struct bpe_query *query)
{
	int err;

	*query = (struct bpe_query){ .fd = fd, .flags = flags };
	err = module_call(module, BPE_IOC_QUERY, query);
	/* A module of release 0.1.0 refuses BPE_QUERY_F_PIN. */
	if (err && flags && query->reason == BPE_REASON_FLAGS) {
		*query = (struct bpe_query){ .fd = fd };
		err = module_call(module, BPE_IOC_QUERY, query);
	}
	return err ? fail_reason(err, query->reason, 0) : 0;
}

int bpe_query_file(int fd, unsigned int flags, struct bpe_file_info *info)
{
	struct bpe_file_info ours = {};
	struct bpe_query query;
	int module, err = struct_check(info);

	if (err)
		return err;
	if (flags & ~BPE_QUERY_F_PIN)
		return fail(-EINVAL, "bpe_query_file() was passed an unknown flag");
	module = module_open();
	if (module < 0)
		return module;
	err = ask_module(module, fd, flags, &query);
	close(module);
	if (err)
		return err;

	ours.max_request = query.max_request;
	ours.features = query.features;
	struct_export(info, &ours, sizeof(ours));
	return 0;
}
