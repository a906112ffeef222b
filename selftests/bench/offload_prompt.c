// SPDX-License-Identifier: MIT
/*
 * In the guest: offload_prompt TEXT.  Prints the seconds that each prompt takes
 * through libbpe and through raw passthrough, and the commands that a stored file costs.
 */
#include <endian.h>
#include <libnvme.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <linux/bpe_nvme.h>

#include "meter.h"

#define PROMPT_LEN	2048
#define NR_PROMPTS	100
#define NR_REQUESTS	20
#define PAGE		4096
#define ROOM		(128 << 10)
#define MAX_EXTENTS	(ROOM / 1024)

static const struct bpe_encode_options on_device = {
	.size = sizeof(on_device), .flags = BPE_SPECIAL, .backend = BPE_BACKEND_DEVICE,
};

static uint32_t buffer[ROOM / sizeof(uint32_t)] __attribute__((aligned(PAGE)));
static int device, block_size;
static __u32 nsid;

/* Raw block numbers are safe only on our own target, and with no partition to offset them. */
static void open_device(void)
{
	struct nvme_id_ctrl ctrl;
	struct stat node, dir;

	device = open(getenv("BPE_TEST_DEV") ?: "", O_RDONLY);
	ensure(device >= 0 && !fstat(device, &node) && !stat(".", &dir));
	ensure(node.st_rdev == dir.st_dev);
	ensure(!nvme_identify_ctrl(device, &ctrl) && !strncmp(ctrl.mn, "bpe-target ", 11));
	ensure(!nvme_get_nsid(device, &nsid) && !ioctl(device, BLKSSZGET, &block_size));
}

/* Direct I/O spares the baseline a copy, and the need to drop stale pages. */
static int synced_file(const char *name, ssize_t len)
{
	int fd = open(name, O_CREAT | O_EXCL | O_RDWR | O_DIRECT, 0600);

	ensure(fd >= 0 && write(fd, buffer, len) == len && !fsync(fd));
	return fd;
}

/* Appends the file's extent list at @word, and returns its end. */
static __le64 *list_extents(int fd, __u64 len, __le64 *word, __u32 *nr_extents)
{
	struct fiemap *map = calloc(1, sizeof(*map) + MAX_EXTENTS * sizeof(map->fm_extents[0]));

	ensure(map);
	*map = (struct fiemap){ .fm_length = len, .fm_extent_count = MAX_EXTENTS };
	ensure(!ioctl(fd, FS_IOC_FIEMAP, map));
	*nr_extents = map->fm_mapped_extents;
	*word++ = htole64(*nr_extents);
	*word++ = htole64(len / block_size);
	for (__u32 i = 0; i < *nr_extents; i++) {
		ensure(!(map->fm_extents[i].fe_flags & ~FIEMAP_EXTENT_LAST));
		*word++ = htole64(map->fm_extents[i].fe_physical / block_size);
		*word++ = htole64(map->fm_extents[i].fe_length / block_size);
	}
	free(map);
	return word;
}

/* Tokenizes as a host without the module would.  Leaves the result in the buffer. */
static void encode_by_passthrough(const char *prompt)
{
	__le64 lists[4 * (1 + MAX_EXTENTS)], *end;
	struct nvme_passthru_cmd cmd = {
		.opcode = BPE_NVME_OPCODE, .nsid = nsid, .addr = (uintptr_t)lists,
		.cdw14 = PAGE / block_size, .cdw15 = ROOM / block_size,
	};
	int in, out;

	memset(mempcpy(buffer, prompt, PROMPT_LEN), 0, PAGE - PROMPT_LEN);
	in = synced_file("prompt", PAGE);
	memset(buffer, 0, ROOM);
	out = synced_file("result", ROOM);

	end = list_extents(in, PAGE, lists, &cmd.cdw12);
	cmd.cdw11 = (end - lists) * sizeof(*end);
	end = list_extents(out, ROOM, end, &cmd.cdw13);
	cmd.data_len = (end - lists) * sizeof(*end);
	ensure(!nvme_submit_io_passthru(device, &cmd, NULL));

	ensure(pread(out, buffer, ROOM, 0) == ROOM);
	ensure(!close(in) && !close(out) && !unlink("prompt") && !unlink("result"));
}

static void race(const char *prompt)
{
	struct bpe_result result = { .size = sizeof(result) };
	double start = seconds(), middle;
	uint32_t *ids;

	ensure(!bpe_encode(ctx, prompt, PROMPT_LEN, &on_device, &ids, &result));
	middle = seconds();
	encode_by_passthrough(prompt);
	printf("prompt\t%f\t%f\n", middle - start, seconds() - middle);

	ensure(result.nr_tokens && result.nr_tokens == buffer[0]);
	ensure(!memcmp(ids, buffer + 1, result.nr_tokens * sizeof(*ids)));
	bpe_free(ids);
}

/* All that the target has counted: the file system's commands too. */
static uint64_t nr_commands(void)
{
	struct bpe_nvme_counters log = target_counters(device);

	return le64toh(log.read_cmds) + le64toh(log.write_cmds) + le64toh(log.flush_cmds) +
	       le64toh(log.tokenize_cmds);
}

static void by_ioctl(int in, int out)
{
	struct bpe_tokenize req = {
		.in_fd = in, .out_fd = out, .in_len = PROMPT_LEN, .out_len = ROOM,
	};
	int module = open("/dev/bpe", O_RDWR);

	ensure(!ioctl(module, BPE_IOC_TOKENIZE, &req) && req.nr_tokens);
	close(module);
}

static void by_queue(int in, int out)
{
	struct bpe_request req = request_for(0, in, 0, PROMPT_LEN);
	struct bpe_queue *queue = open_queue(1, 1);

	req.backend = BPE_BACKEND_DEVICE;
	send_to_file(&req, out, 0);
	ensure(bpe_queue_submit(queue, &req, 1) == 1 && !next_completion(queue).error);
	bpe_queue_close(queue);
}

static void by_call(int in, int out)
{
	ensure(!lseek(out, 0, SEEK_SET) && !bpe_encode_to_fd(ctx, in, out, &on_device, NULL));
}

/* The first request prepares the output, and is not counted. */
static void count_commands(const char *name, void (*encode)(int in, int out))
{
	int in = prose_file(".", PROMPT_LEN), out = prose_file(".", 0);

	encode(in, out);
	ensure(!syncfs(out));
	for (int i = 0; i < NR_REQUESTS; i++) {
		uint64_t before = nr_commands();

		encode(in, out);
		printf("commands\t%s\t%ju\n", name, (uintmax_t)(nr_commands() - before));
	}
	close(in);
	close(out);
}

int main(int argc, char **argv)
{
	ensure(argc == 2);
	/* Keep writes to the console out of the measured times. */
	setvbuf(stdout, NULL, _IOFBF, ROOM);
	offload_init(argv[1], (size_t)NR_PROMPTS * PROMPT_LEN);
	open_device();
	for (size_t i = 0; i < NR_PROMPTS; i++)
		race(prose + i * PROMPT_LEN);
	count_commands("ioctl", by_ioctl);
	count_commands("queue", by_queue);
	count_commands("bpe_encode_to_fd", by_call);
	return 0;
}
