// SPDX-License-Identifier: MIT
/* libbpe on a real device, in either form, with the host back end as the reference. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <bpe/bpe.h>
#include <bpe/offload.h>
#include <bpe/window.h>
#include <linux/bpe.h>

#include "kselftest_harness.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define TESTER		1000
#define MAX_REQUEST	"/sys/module/bpe/parameters/max_request"
#define OPTIONS(b, f) \
	(&(struct bpe_encode_options){ .size = sizeof(struct bpe_encode_options), \
				       .flags = (f), .backend = BPE_BACKEND_##b })

enum form { NONE, BASE, EXTENDED };

#define NEED(ok) do { if (!(ok)) SKIP(return, "needs " #ok); } while (0)

/* Set up once, since a guest is slow to load a vocabulary.  Each test is a forked child. */
static struct bpe_context *ctx;
static const char *mount_dir, *device;
static enum form form;
static char text[100000];

struct ids {
	uint32_t id[sizeof(text) + 1];
	size_t nr;
};

static int collect(void *arg, const uint32_t *id, size_t nr)
{
	struct ids *ids = arg;

	if (nr > ARRAY_SIZE(ids->id) - ids->nr)
		return -ENOBUFS;
	memcpy(ids->id + ids->nr, id, nr * sizeof(*id));
	ids->nr += nr;
	return 0;
}

static int file_in(const char *dir, const void *data, size_t len)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/libbpe-XXXXXX", dir);
	fd = mkstemp(path);
	if (fd < 0 || unlink(path) || pwrite(fd, data, len, 0) != (ssize_t)len)
		abort();
	return fd;
}

/* BPE_BACKEND_AUTO would leave the text to the host if it were in the page cache. */
static int evicted(int fd)
{
	if (fdatasync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
		abort();
	return fd;
}

static bool host_agrees(const char *data, size_t len, unsigned int flags, const uint32_t *id,
			size_t nr)
{
	struct bpe_result result = { .size = sizeof(result) };
	uint32_t *want;
	bool same;

	if (bpe_encode(ctx, data, len, OPTIONS(HOST, flags), &want, &result))
		return false;
	same = result.nr_tokens == nr && (!nr || !memcmp(want, id, nr * sizeof(*id)));
	bpe_free(want);
	return same;
}

static bool offloads(const char *node, const char *data, size_t len)
{
	struct llama_tokenization_offload_result *result;
	bool same;

	result = offload_tokenization(node, mount_dir, data, len);
	if (!result)
		fprintf(stderr, "# %s: %s\n", node, bpe_error_message());
	same = result && host_agrees(data, len, BPE_SPECIAL, result->tokens, result->nr_tokens);
	llama_tokenization_offload_free(result);
	return same;
}

/* Counts our descriptors of nameless files on the device, and describes the last. */
static int nr_scratch(struct stat *last)
{
	struct stat dir, st;
	int nr = 0;

	if (stat(mount_dir, &dir))
		abort();
	for (int fd = 0; fd < 128; fd++) {
		if (!fstat(fd, &st) && st.st_dev == dir.st_dev && !st.st_nlink) {
			*last = st;
			nr++;
		}
	}
	return nr;
}

static bool become_tester(void)
{
	struct stat st;

	return !stat("/dev/bpe", &st) && !setgroups(1, &st.st_gid) && !setgid(TESTER) &&
	       !setuid(TESTER);
}

TEST(device_equals_host)
{
	static const size_t lens[] = { 0, 1, 4096, sizeof(text) };
	struct bpe_result result = { .size = sizeof(result) };
	static struct ids ids;
	struct stat st;

	NEED(form == EXTENDED);
	for (unsigned int i = 0; i < ARRAY_SIZE(lens); i++) {
		int fd = file_in(mount_dir, text, lens[i]);

		ids.nr = 0;
		ASSERT_EQ(0, bpe_encode_fd(ctx, fd, OPTIONS(DEVICE, i), collect, &ids, &result));
		EXPECT_EQ(BPE_BACKEND_DEVICE, result.backend);
		EXPECT_TRUE(host_agrees(text, lens[i], i, ids.id, ids.nr));
		ASSERT_EQ(0, bpe_encode_fd(ctx, fd, OPTIONS(DEVICE, i), NULL, NULL, &result));
		EXPECT_EQ(ids.nr, result.nr_tokens);
		/* The only nameless files are the inputs. */
		EXPECT_EQ((int)i + 1, nr_scratch(&st));
	}
}

TEST(device_fills_a_token_window)
{
	const struct bpe_window_options alone = { .size = sizeof(alone), .nr_ranks = 1 };
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_view view = { .size = sizeof(view) };
	struct bpe_window *win;

	NEED(form == EXTENDED);
	ASSERT_EQ(0, bpe_window_join(NULL, &alone, &win));
	ASSERT_EQ(0, bpe_window_encode_fd(win, 0, 0, ctx, file_in(mount_dir, text, sizeof(text)),
					  OPTIONS(DEVICE, 0), NULL, &result));
	EXPECT_EQ(BPE_BACKEND_DEVICE, result.backend);
	ASSERT_EQ(0, bpe_window_view(win, 0, 0, &view));
	EXPECT_TRUE(host_agrees(text, sizeof(text), 0, view.data, view.nr_elements));
	bpe_window_leave(win);
}

TEST(device_writes_in_place_at_the_file_positions)
{
	struct bpe_result result = { .size = sizeof(result) };
	static struct ids ids;
	struct stat st = {};
	ssize_t size;
	int in, out;

	NEED(form == EXTENDED);
	in = evicted(file_in(mount_dir, text, sizeof(text)));
	out = file_in(mount_dir, "abc", 3);
	lseek(in, 7, SEEK_SET);
	lseek(out, 3, SEEK_SET);
	ASSERT_EQ(0, bpe_encode_to_fd(ctx, in, out, NULL, &result));
	EXPECT_EQ(BPE_BACKEND_DEVICE, result.backend);
	EXPECT_EQ(2, nr_scratch(&st));

	size = pread(out, ids.id, sizeof(ids.id), 3);
	EXPECT_EQ(4 + 4 * result.nr_tokens, (uint64_t)size);
	EXPECT_EQ(3 + size, lseek(out, 0, SEEK_CUR));
	EXPECT_TRUE(host_agrees(text + 7, sizeof(text) - 7, 0, ids.id + 1, ids.id[0]));
}

TEST(auto_says_where_it_ran)
{
	struct bpe_result result = { .size = sizeof(result) };
	int fd;

	NEED(form);
	fd = evicted(file_in(mount_dir, text, sizeof(text)));
	ASSERT_EQ(0, bpe_encode_fd(ctx, fd, NULL, NULL, NULL, &result));
	EXPECT_EQ(form == BASE ? BPE_BACKEND_HOST : BPE_BACKEND_DEVICE, result.backend);
	ASSERT_EQ(0, bpe_encode_fd(ctx, file_in(mount_dir, text, 100), NULL, NULL, NULL, &result));
	EXPECT_STREQ("the text is short", result.why);
}

static uint32_t auto_choice(int in, bpe_sink_fn sink, int out)
{
	struct bpe_result result = { .size = sizeof(result) };

	if (out >= 0 ? bpe_encode_to_fd(ctx, in, out, NULL, &result) :
		       bpe_encode_fd(ctx, in, NULL, sink, NULL, &result))
		return BPE_BACKEND_AUTO;
	return result.backend;
}

static int discard(void *arg __attribute__((unused)), const uint32_t *id __attribute__((unused)),
		   size_t nr __attribute__((unused)))
{
	return 0;
}

TEST(auto_sends_cached_text_only_if_it_is_long_and_the_ids_stay)
{
	const off_t len = 3 * sizeof(text), enough = 256 << 10;
	char path[32];
	int fd;

	NEED(form == EXTENDED && !geteuid());
	fd = file_in(mount_dir, text, sizeof(text));
	for (off_t pos = sizeof(text); pos < len; pos += sizeof(text))
		ASSERT_EQ((ssize_t)sizeof(text), pwrite(fd, text, sizeof(text), pos));

	lseek(fd, len - enough + 1, SEEK_SET);
	EXPECT_EQ(BPE_BACKEND_HOST, auto_choice(fd, NULL, -1));
	lseek(fd, len - enough, SEEK_SET);
	EXPECT_EQ(BPE_BACKEND_HOST, auto_choice(fd, NULL, file_in("/tmp", "", 0)));
	EXPECT_EQ(BPE_BACKEND_HOST, auto_choice(fd, discard, -1));
	EXPECT_EQ(BPE_BACKEND_HOST, auto_choice(fd, NULL, file_in(mount_dir, "", 0)));
	/* These come last, since an exclusive pin empties the cache. */
	EXPECT_EQ(BPE_BACKEND_DEVICE, auto_choice(fd, NULL, -1));
	EXPECT_EQ(BPE_BACKEND_DEVICE, auto_choice(evicted(fd), NULL, file_in(mount_dir, "", 0)));
	EXPECT_EQ(BPE_BACKEND_DEVICE, auto_choice(evicted(fd), discard, -1));

	/* To a user who may only read the file, mincore() says that all of it is cached. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = open(path, O_RDONLY);
	ASSERT_TRUE(become_tester());
	lseek(fd, len - enough + 1, SEEK_SET);
	EXPECT_EQ(BPE_BACKEND_DEVICE, auto_choice(fd, NULL, -1));
}

TEST(a_hole_is_refused_or_left_to_the_host)
{
	struct bpe_result result = { .size = sizeof(result) };
	int fd;

	NEED(form == EXTENDED);
	fd = evicted(file_in(mount_dir, text, sizeof(text)));
	ASSERT_EQ(0, ftruncate(fd, sizeof(text) + 20000));
	EXPECT_EQ(-ENODATA, bpe_encode_fd(ctx, fd, OPTIONS(DEVICE, 0), NULL, NULL, &result));
	EXPECT_EQ(BPE_REASON_HOLE, bpe_error_reason());
	ASSERT_EQ(0, bpe_encode_fd(ctx, fd, NULL, NULL, NULL, &result));
	EXPECT_EQ(BPE_BACKEND_HOST, result.backend);
	EXPECT_EQ(BPE_REASON_HOLE, result.reason);
}

static int set_max_request(const char *value)
{
	int fd = open(MAX_REQUEST, O_WRONLY);

	return write(fd, value, strlen(value)) < 0 ? -1 : close(fd);
}

static int collect_then_refuse(void *arg, const uint32_t *id, size_t nr)
{
	return set_max_request("1") ?: collect(arg, id, nr);
}

TEST(parts_join_and_the_host_takes_over_midway)
{
	struct bpe_result result = { .size = sizeof(result) };
	static struct ids parts, mixed, file;
	char old[32] = "";
	int in, out;

	NEED(form == EXTENDED && !access(MAX_REQUEST, W_OK));
	in = evicted(file_in(mount_dir, text, sizeof(text)));
	out = file_in(mount_dir, "", 0);
	ASSERT_LT(0, read(open(MAX_REQUEST, O_RDONLY), old, sizeof(old) - 1));

	EXPECT_EQ(0, set_max_request("40001"));
	EXPECT_EQ(0, bpe_encode_fd(ctx, in, OPTIONS(DEVICE, 0), collect, &parts, NULL));
	EXPECT_EQ(0, bpe_encode_to_fd(ctx, in, out, OPTIONS(DEVICE, 0), NULL));
	EXPECT_EQ(0, bpe_encode_fd(ctx, in, NULL, collect_then_refuse, &mixed, &result));
	ASSERT_EQ(0, set_max_request(old));

	EXPECT_EQ(BPE_REASON_TOO_LARGE, result.reason);
	EXPECT_TRUE(host_agrees(text, sizeof(text), 0, parts.id, parts.nr));
	EXPECT_TRUE(host_agrees(text, sizeof(text), 0, mixed.id, mixed.nr));
	EXPECT_LT(0, pread(out, file.id, sizeof(file.id), 0));
	EXPECT_TRUE(host_agrees(text, sizeof(text), 0, file.id + 1, file.id[0]));
}

static int rewrite_then_refuse(void *arg, const uint32_t *id __attribute__((unused)),
			       size_t nr __attribute__((unused)))
{
	/* Long enough for a coarse clock to give the write a new timestamp. */
	usleep(20000);
	return pwrite(*(int *)arg, "new", 3, 0) < 0 ? -errno : set_max_request("1");
}

TEST(the_host_does_not_go_on_with_another_text)
{
	char old[32] = "";
	int in;

	NEED(form == EXTENDED && !access(MAX_REQUEST, W_OK));
	in = evicted(file_in(mount_dir, text, sizeof(text)));
	ASSERT_LT(0, read(open(MAX_REQUEST, O_RDONLY), old, sizeof(old) - 1));

	EXPECT_EQ(0, set_max_request("0"));
	EXPECT_EQ(-E2BIG, bpe_encode_fd(ctx, in, OPTIONS(DEVICE, 0), NULL, NULL, NULL));
	EXPECT_EQ(0, set_max_request("40001"));
	EXPECT_EQ(-EBUSY, bpe_encode_fd(ctx, in, NULL, rewrite_then_refuse, &in, NULL));
	ASSERT_EQ(0, set_max_request(old));
}

TEST(offload_takes_any_length_and_reuses_private_scratch)
{
	static const size_t lens[] = { sizeof(text), 4096, 13, 0 };
	struct stat first = {}, last = {};
	int status;

	NEED(form);
	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		EXPECT_TRUE(offloads(device, text, lens[i]));
		EXPECT_EQ(form == BASE ? 2 : 1, nr_scratch(i ? &last : &first));
	}
	EXPECT_EQ(first.st_ino, last.st_ino);
	EXPECT_EQ(0600U, last.st_mode & 07777);

	if (!fork())
		_exit(nr_scratch(&last) || !offloads(device, text, 50));
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
}

TEST(offload_gives_a_token_for_every_byte_or_refuses_nul)
{
	NEED(form);
	memset(text, 1, 5000);
	EXPECT_TRUE(offloads(device, text, 5000));
	if (form == EXTENDED) {
		EXPECT_TRUE(offloads(device, "a\0b", 3));
	} else {
		EXPECT_EQ(NULL, offload_tokenization(device, mount_dir, "a\0b", 3));
		EXPECT_EQ(EILSEQ, errno);
	}
}

TEST(offload_checks_the_node)
{
	const char *suffix;
	char node[64];

	NEED(form && !strncmp(device, "/dev/nvme", 9));
	suffix = device + strlen("/dev/nvme");
	snprintf(node, sizeof(node), "/dev/ng%s", suffix);
	EXPECT_TRUE(offloads(node, text, 20));
	snprintf(node, sizeof(node), "/dev/nvme%.*s", (int)strcspn(suffix, "n"), suffix);
	EXPECT_TRUE(offloads(node, text, 20));

	EXPECT_EQ(NULL, offload_tokenization("/dev/null", mount_dir, text, 20));
	EXPECT_EQ(EXDEV, errno);
	EXPECT_EQ(NULL, offload_tokenization(device, "/proc", text, 20));
	EXPECT_EQ(EXDEV, errno);
}

static void *offload_often(void *start)
{
	for (int i = 0; i < 4; i++)
		if (!offloads(device, (char *)start + i, 300 + 100 * i))
			return NULL;
	return start;
}

TEST(offload_serves_threads_of_an_ordinary_user)
{
	pthread_t threads[4];
	void *ok;

	NEED(form && !geteuid());
	ASSERT_TRUE(become_tester());
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, offload_often, text + 1000 * i));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &ok));
		EXPECT_NE(NULL, ok);
	}
}

TEST(a_killed_caller_leaves_nothing)
{
	char dir[PATH_MAX];
	int status;

	NEED(form);
	snprintf(dir, sizeof(dir), "%s/libbpe-XXXXXX", mount_dir);
	ASSERT_NE(NULL, mkdtemp(dir));
	if (!fork())
		_exit(offload_tokenization(device, dir, text, 100) ? raise(SIGKILL) : 1);
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(SIGKILL, WTERMSIG(status));
	EXPECT_EQ(0, rmdir(dir));
}

static enum form find_form(void)
{
	if (!getenv("BPE_TEST_DIR"))
		return NONE;
	return strcmp(getenv("BPE_TEST_FORM") ?: "", "base") ? EXTENDED : BASE;
}

int main(int argc, char **argv)
{
	struct bpe_options options = { .size = sizeof(options), .vocab = getenv("BPE_VOCAB") };

	mount_dir = getenv("BPE_TEST_DIR") ?: "/mnt/bpe";
	device = getenv("BPE_TEST_DEV") ?: "/dev/nvme0n1";
	form = options.vocab ? find_form() : NONE;
	if (form && bpe_open(&options, &ctx))
		ksft_exit_fail_msg("%s\n", bpe_error_message());
	for (size_t len = 0; len < sizeof(text);)
		len += snprintf(text + len, sizeof(text) - len,
				"Line %zu: it's naïve, 日本語 <|endoftext|><|eot_id|> %s\n", len,
				"Common English words leave the packed result smaller than its text.");
	text[sizeof(text) - 1] = '.';
	return test_harness_run(argc, argv);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */
