/* SPDX-License-Identifier: MIT */
/* Writes the table of records to the output extents. */
#ifndef TARGET_TABLE_H
#define TARGET_TABLE_H

#include "job.h"
#include "medium.h"

#define TABLE_BUFFER_ENTRIES	(256 * KiB)

struct table {
	const struct job *job;
	struct medium *medium;
	__le32 *buf;			/* of TABLE_BUFFER_ENTRIES */
	uint64_t nr;			/* entries that were counted */
	uint64_t written;
	size_t buffered;
};

static inline uint64_t table_size(uint64_t nr_records)
{
	return nr_records * sizeof(__le32);
}

/* Whether table_count() has kept all that table_end() must write. */
static inline bool table_is_kept(const struct table *table)
{
	return !table->job->report.len || table->nr <= TABLE_BUFFER_ENTRIES;
}

uint32_t table_entry(enum tok_record_kind kind, uint64_t nr_ids);
void table_count(struct table *table, uint32_t entry);
void table_rewind(struct table *table);
int table_append(struct table *table, uint32_t entry);
int table_end(struct table *table);

#endif /* TARGET_TABLE_H */
