// SPDX-License-Identifier: MIT
/* Jobs whose ids go to memory, and whose text may be made of segments. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "prompt.h"

/* It is shared, so that a job may run in a child. */
static uint64_t new_buffer(size_t size)
{
	void *buf = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	must(buf != MAP_FAILED);
	return (uintptr_t)buf;
}

void to_memory(struct job *job, size_t max_ids)
{
	job->args.flags |= BPE_F_TO_MEMORY;
	job->args.out_fd = -1;
	job->args.out_len = 4 * max_ids;
	job->args.out_addr = new_buffer(4 * max_ids);
}

void prompt_init(struct job *job)
{
	/* The spare segment is for going over the limit. */
	const size_t most = BPE_MAX_SEGMENTS + 1;

	*job = (struct job){
		.in = -1, .out = -1,
		.args = {
			.in_fd = -1,
			.segments = new_buffer(most * sizeof(struct bpe_segment)),
			.starts = new_buffer(most * sizeof(uint32_t)),
		},
	};
	to_memory(job, MIB);
}

/* Returns the place for the segment's bytes in the job's text. */
static char *add_segment(struct job *job, struct bpe_segment segment)
{
	must(job->args.nr_segments <= BPE_MAX_SEGMENTS);
	segments_of(job)[job->args.nr_segments++] = segment;
	job->len += segment.len;
	job->args.in_len = job->len;
	job->text = realloc(job->text, job->len);
	must(job->text);
	return job->text + job->len - segment.len;
}

void add_literal(struct job *job, const char *text, size_t len, uint32_t flags)
{
	struct bpe_segment segment = {
		.offset = (uintptr_t)text, .len = len, .flags = BPE_SEG_LITERAL | flags, .fd = -1,
	};

	memcpy(add_segment(job, segment), text, len);
}

void add_range(struct job *job, int fd, off_t offset, size_t len, uint32_t flags)
{
	struct bpe_segment segment = { .offset = offset, .len = len, .flags = flags, .fd = fd };

	must(pread(fd, add_segment(job, segment), len, offset) == (ssize_t)len);
}

void prompt_of_files(struct job *job, const int *fds, size_t nr_files, size_t nr_ranges,
		     size_t max_len, unsigned int seed)
{
	static const char marker[] = "<|endoftext|><|eot_id|>\n";
	static const char question[] = " Why is <|endoftext|> or <|eot_id|> here?";

	prompt_init(job);
	add_literal(job, marker, strlen(marker), BPE_SEG_MARKUP);
	for (size_t i = 0; i < nr_ranges; i++) {
		int fd = fds[i % nr_files];
		size_t len = 1 + rand_r(&seed) % max_len;

		add_range(job, fd, rand_r(&seed) % (stat_of(fd).st_size - len + 1), len, 0);
	}
	add_literal(job, question, strlen(question), 0);
}

void new_text_files(int *fds, size_t nr, size_t len, unsigned int seed)
{
	for (size_t i = 0; i < nr; i++) {
		char *text = make_text(len, 100 * seed + i);

		fds[i] = new_file();
		put(fds[i], text, len, 0);
		free(text);
	}
}

void wipe_memory(const struct job *job)
{
	size_t most = 4 * job->len + 12;

	if (job->args.out_addr)
		memset(ids_of(job), WIPED, most < job->args.out_len ? most : job->args.out_len);
	if (job->args.starts)
		memset(starts_of(job), WIPED, 4UL * job->args.nr_segments);
}

bool has_no_ids(const struct job *job)
{
	return !job->args.nr_tokens && ids_of(job)[0] == WIPED_WORD && ids_of(job)[1] == WIPED_WORD;
}
