/* SPDX-License-Identifier: MIT */
/* A result in memory, with its ids packed as in struct bpe_nvme_staged. */
#ifndef TARGET_PACKED_H
#define TARGET_PACKED_H

#include <linux/bpe_nvme.h>

#include "target/base/util.h"

struct words {
	__le32 *at;
	size_t nr, cap;
};

struct packed {
	uint32_t nr_ids;		/* of the vocabulary */
	unsigned int id_bits;
	bool has_records;		/* the entries describe records, not segments */
	uint64_t nr_tokens;
	struct words entries, ids;

	/* These are used only while the result is built. */
	uint64_t max_size;
	bool dropped;
};

/*
 * A result that outgrows @max_size or the memory is dropped, which is not an error:
 * the calls that add to it do nothing, and packed_finish() returns NULL.
 */
void packed_begin(struct packed *packed, uint32_t nr_ids, bool has_records, uint64_t max_size);
/* Makes room at once for the ids that @len bytes of text are likely to have. */
void packed_expect(struct packed *packed, uint64_t len);
void packed_add_ids(struct packed *packed, const uint32_t *ids, size_t nr);
void packed_add_entry(struct packed *packed, uint32_t entry);
/* Removes what was added since @earlier was copied from @packed. */
void packed_rewind(struct packed *packed, const struct packed *earlier);
void packed_drop(struct packed *packed);
/* Moves the result to the heap.  Pass it to packed_free(). */
struct packed *packed_finish(struct packed *packed);
void packed_free(struct packed *packed);

uint64_t packed_size(const struct packed *packed);
/* Copies @len bytes at @offset of struct bpe_nvme_staged.  Bytes past its end are zeros. */
void packed_read(const struct packed *packed, uint64_t offset, void *buf, size_t len);

#endif /* TARGET_PACKED_H */
