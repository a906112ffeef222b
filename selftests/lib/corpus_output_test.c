// SPDX-License-Identifier: MIT
/*
 * A corpus's output files.  The linker sends the calls that change them through
 * this file, which can end the process or fail at any one of them.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <bpe/bpe.h>

#include "kselftest_harness.h"
#include "lib/corpus/output.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define CHECKPOINT	"out.partial/bpe.checkpoint"
#define IDS		"out.partial/bpe.ids_000000.bin"
#define INDEX		"out.partial/bpe.index"
#define KILLED		200
#define MAX_BYTES	(4 << 20)
#define MAX_DOCUMENT	80
#define MAX_DOCUMENTS	5000
#define FINALS		"out*.{bin,idx,npy,loss_mask,csv}"

#define for_each_format(f) \
	for (enum bpe_corpus_format f = BPE_CORPUS_MEGATRON; (f) <= BPE_CORPUS_NPY; (f)++)

static struct {
	_Atomic int countdown;	/* calls until the one that fails, or 0 */
	int err;		/* its errno, or 0 to end the process */
	bool nfs;		/* no RENAME_NOREPLACE */
	int nr_dirty;
	ino_t dirty[64];	/* written and not synced */
	bool early_rename;	/* something was dirty at a rename */
	size_t written;
} sys;

static int step(void)
{
	if (!sys.countdown || --sys.countdown)
		return 0;
	if (!sys.err)
		_exit(KILLED);
	errno = sys.err;
	return -1;
}

static int set_dirty(int fd, bool dirty)
{
	struct stat st;

	if (fstat(fd, &st))
		return -1;
	for (int i = sys.nr_dirty - 1; i >= 0; i--)
		if (sys.dirty[i] == st.st_ino)
			sys.dirty[i] = sys.dirty[--sys.nr_dirty];
	if (dirty && sys.nr_dirty < (int)ARRAY_SIZE(sys.dirty))
		sys.dirty[sys.nr_dirty++] = st.st_ino;
	return 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
typeof(pwrite) __real_pwrite64;
typeof(ftruncate) __real_ftruncate64;
typeof(renameat) __real_renameat;
typeof(renameat2) __real_renameat2;
typeof(unlinkat) __real_unlinkat;

ssize_t __wrap_pwrite64(int fd, const void *buf, size_t len, off_t offset)
{
	sys.written += len;
	return step() ?: set_dirty(fd, true) ?: __real_pwrite64(fd, buf, len, offset);
}

int __wrap_ftruncate64(int fd, off_t len)
{
	return step() ?: __real_ftruncate64(fd, len);
}

/* The page cache outlives a process, so these two need only be noted. */
int __wrap_fsync(int fd)
{
	return step() ?: set_dirty(fd, false);
}

int __wrap_fdatasync(int fd)
{
	return __wrap_fsync(fd);
}

int __wrap_renameat(int from_dir, const char *from, int to_dir, const char *to)
{
	sys.early_rename |= sys.nr_dirty > 0;
	return step() ?: __real_renameat(from_dir, from, to_dir, to);
}

int __wrap_renameat2(int from_dir, const char *from, int to_dir, const char *to, unsigned int flags)
{
	sys.early_rename |= sys.nr_dirty > 0;
	return step() ?: __real_renameat2(from_dir, from, to_dir, to, sys.nfs ? ~0U : flags);
}

int __wrap_unlinkat(int dir, const char *name, int flags)
{
	return step() ?: __real_unlinkat(dir, name, flags);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct bytes {
	size_t len;
	char data[MAX_BYTES];
};

static struct bytes want, got, old;

static void add(struct bytes *bytes, const void *data, size_t len)
{
	memcpy(bytes->data + bytes->len, data, len);
	bytes->len += len;
}

static void add_number(struct bytes *bytes, uint64_t value, size_t size)
{
	add(bytes, &value, size);
}

static bool same(const struct bytes *a, const struct bytes *b)
{
	return a->len == b->len && !memcmp(a->data, b->data, a->len);
}

/* The names and contents of all files that match. */
static const struct bytes *load(struct bytes *bytes, const char *pattern)
{
	glob_t found;

	bytes->len = 0;
	glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_RDONLY);

		add(bytes, found.gl_pathv[i], strlen(found.gl_pathv[i]));
		if (fd < 0)
			abort();
		bytes->len += read(fd, bytes->data + bytes->len, MAX_BYTES - bytes->len);
		close(fd);
	}
	globfree(&found);
	return bytes;
}

static const struct bytes *finals(struct bytes *bytes)
{
	return load(bytes, FINALS);
}

static bool put(const char *path, const void *data, size_t len)
{
	FILE *file = fopen(path, "w");
	bool done;

	if (!file)
		return false;
	done = fwrite(data, 1, len, file) == len;
	return !fclose(file) && done;
}

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

static bool says(const char *text)
{
	return strstr(bpe_error_message(), text);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st;
	(void)type;
	return ftw->level ? remove(path) : 0;
}

static void wipe(const char *folder)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct output_config config_for(enum bpe_corpus_format format, uint32_t nr_ids)
{
	return (struct output_config){
		.prefix = "out", .format = format, .nr_ids = nr_ids, .file_tokens = 100,
		.identity = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 },
	};
}

static const char *name_of(void *arg, uint64_t input)
{
	(void)arg;
	return input ? "b\"\n" : "a";
}

/* With so little memory a shuffle merges several times, and most documents count as long. */
static struct output_config with_extras(struct output_config config, bool shuffle)
{
	config.table = true;
	config.mask = true;
	config.input_name = name_of;
	config.min_file_tokens = config.format == BPE_CORPUS_LLMC ? 98 : 0;
	config.shuffle = shuffle;
	config.seed = 1234567;
	config.shuffle_memory = 1024;
	return config;
}

static uint32_t length_of(uint64_t document)
{
	return document * 37 % MAX_DOCUMENT;
}

/* Some documents have this many ids in a first sequence, and the rest in a second. */
static uint32_t split_of(uint64_t document)
{
	return document % 50 == 4 ? length_of(document) / 3 : 0;
}

static uint32_t id_at(const struct output_config *config, uint64_t pos)
{
	return (pos + 1) * 2654435761U % config->nr_ids;
}

/* Writes ids as a device does, with junk after them.  A device that fails leaves only the junk. */
static int device_ids(struct output *out, const uint32_t *ids, size_t nr, bool fails)
{
	size_t size = output_totals(out)->id_size;
	char buf[(MAX_DOCUMENT + 16) * sizeof(*ids)];
	struct output_tail tail;
	int err = output_tail(out, &tail);

	if (err)
		return err;
	memset(buf, 0xee, sizeof(buf));
	for (size_t i = 0; !fails && i < nr; i++)
		memcpy(buf + i * size, &ids[i], size);
	if (__real_pwrite64(tail.fd, buf, sizeof(buf), (off_t)tail.offset) != sizeof(buf))
		return -EFBIG;
	if (fails)
		return output_ids(out, ids, nr);
	set_dirty(tail.fd, true);
	return output_advance(out, nr);
}

static int append(struct output *out, const struct output_config *config, size_t nr,
		  unsigned int *seed)
{
	int how = *seed ? rand_r(seed) % 4 : 0;
	uint32_t ids[MAX_DOCUMENT];
	uint8_t mask[MAX_DOCUMENT];
	int err;

	for (size_t i = 0; i < nr; i++) {
		ids[i] = id_at(config, output_totals(out)->tokens + i);
		mask[i] = ids[i] % 2;
	}
	err = config->mask ? output_mask(out, mask, nr) : 0;
	if (err)
		return err;
	return how < 2 || !nr ? output_ids(out, ids, nr) : device_ids(out, ids, nr, how == 3);
}

/* Checkpoints fall in the middle of documents.  With @seed 0 the host writes all. */
static int fill(struct output *out, const struct output_config *config, struct input_position *at,
		uint64_t documents, unsigned int seed)
{
	int err = 0;

	for (; !err && at->input < documents; at->input++) {
		uint32_t len = length_of(at->input), split = split_of(at->input);

		err = append(out, config, len / 2 - output_totals(out)->open_tokens, &seed);
		if (!err && documents < 100 && at->input % 3 == 1)
			err = output_checkpoint(out, at);
		output_origin(out, at->input % 2, at->input);
		err = err ?: append(out, config, len - len / 2, &seed) ?:
		      output_sequence(out, split) ?: output_document(out, len - split);
	}
	return err;
}

static int run_until(const struct output_config *config, uint64_t documents, unsigned int seed,
		     bool finish)
{
	struct input_position at;
	struct output *out;
	int err = output_open(config, &at, &out);

	if (err)
		return err;
	sys.nr_dirty = 0;
	err = fill(out, config, &at, documents, seed);
	if (!err && finish)
		err = output_finish(out, &at, NULL, NULL);
	output_close(out);
	return err;
}

static int run(const struct output_config *config, uint64_t documents, unsigned int seed)
{
	return run_until(config, documents, seed, true);
}

/* The documents and the ids that the output should have, in its order. */
static struct {
	struct document {
		uint64_t key;
		uint64_t nr;
		uint64_t pos;
	} documents[MAX_DOCUMENTS];
	size_t nr_documents;
	uint32_t ids[MAX_DOCUMENTS * MAX_DOCUMENT];
	size_t nr_ids;
} model;

static uint64_t splitmix64(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static int by_key(const void *a, const void *b)
{
	return ((const struct document *)a)->key < ((const struct document *)b)->key ? -1 : 1;
}

static void make_model(const struct output_config *config, uint64_t documents)
{
	uint64_t state = config->seed;

	for (uint64_t i = 0, pos = 0; i < documents; pos += length_of(i++))
		model.documents[i] = (struct document){ splitmix64(&state), i, pos };
	if (config->shuffle)
		qsort(model.documents, documents, sizeof(*model.documents), by_key);
	model.nr_documents = documents;
	model.nr_ids = 0;
	for (const struct document *doc = model.documents; doc < model.documents + documents; doc++)
		for (uint32_t i = 0; i < length_of(doc->nr); i++)
			model.ids[model.nr_ids++] = id_at(config, doc->pos + i);
}

static void expect_ids(uint64_t from, uint64_t to, size_t size)
{
	for (; from < to; from++)
		add_number(&want, model.ids[from], size);
}

static void expect_index(size_t size)
{
	static uint64_t lengths[2 * MAX_DOCUMENTS], starts[MAX_DOCUMENTS + 1];
	uint64_t nr = 0;

	for (size_t i = 0; i < model.nr_documents; i++) {
		uint64_t document = model.documents[i].nr;

		if (split_of(document))
			lengths[nr++] = split_of(document);
		if (length_of(document))
			lengths[nr++] = length_of(document) - split_of(document);
		starts[i + 1] = nr;
	}
	add(&want, "out.idxMMIDIDX\0\0\1\0\0\0\0\0\0\0", 24);
	add_number(&want, size == 2 ? 8 : 4, 1);
	add_number(&want, nr, 8);
	add_number(&want, model.nr_documents + 1, 8);
	for (uint64_t i = 0; i < nr; i++)
		add_number(&want, lengths[i], 4);
	for (uint64_t i = 0, pos = 0; i < nr; pos += lengths[i++] * size)
		add_number(&want, pos, 8);
	add(&want, starts, (model.nr_documents + 1) * 8);
}

static void expect_llmc(const struct output_config *config, size_t size)
{
	uint64_t each = config->file_tokens;

	for (uint64_t pos = 0, nr; pos < model.nr_ids; pos += nr) {
		uint32_t header[256] = { size == 2 ? 20240520 : 20240801, size == 2 ? 1 : 7 };

		nr = model.nr_ids - pos;
		nr = nr < each + config->min_file_tokens ? nr : each;
		header[2] = nr;
		want.len += sprintf(want.data + want.len, "out_%06d.bin", (int)(pos / each));
		add(&want, header, sizeof(header));
		expect_ids(pos, pos + nr, size);
	}
}

static void expect_extras(void)
{
	add(&want, "out.loss_mask", 13);
	for (size_t i = 0; i < model.nr_ids; i++)
		add_number(&want, model.ids[i] % 2, 1);
	want.len += sprintf(want.data + want.len, "out.documents.csvfile,row,position,length\n");
	for (uint32_t i = 0, pos = 0; i < model.nr_documents; i++) {
		uint32_t row = model.documents[i].nr;

		want.len += sprintf(want.data + want.len, "\"%s\",%u,%u,%u\n",
				    row % 2 ? "b\"\"\n" : "a", row, pos, length_of(row));
		pos += length_of(row);
	}
}

/* What finals() should give, from the formats' definitions. */
static const struct bytes *expect(const struct output_config *config, uint64_t documents)
{
	size_t size = config->nr_ids > (config->format == BPE_CORPUS_MEGATRON ? 65499 : 65536) ? 4 : 2;
	char text[128];

	make_model(config, documents);
	want.len = 0;
	if (config->format == BPE_CORPUS_NPY) {
		sprintf(text, "{'descr': '<u%zu', 'fortran_order': False, 'shape': (%zu,), }", size,
			model.nr_ids);
		add(&want, "out.npy\x93NUMPY\1\0\x76\0", 17);
		want.len += sprintf(want.data + want.len, "%-117s\n", text);
	} else if (config->format != BPE_CORPUS_LLMC) {
		add(&want, "out.bin", 7);
	}
	if (config->format == BPE_CORPUS_LLMC)
		expect_llmc(config, size);
	else
		expect_ids(0, model.nr_ids, size);
	if (config->format == BPE_CORPUS_MEGATRON)
		expect_index(size);
	if (config->table)
		expect_extras();
	return &want;
}

static bool is_finished(const struct output_config *config, uint64_t documents)
{
	return same(expect(config, documents), finals(&got)) && !exists("out.partial");
}

FIXTURE(output) {
	char folder[PATH_MAX];
	bool xattrs;
};

FIXTURE_SETUP(output)
{
	/* ext4 waits for its disk at each replaced file, but tmpfs had no attributes until 6.6. */
	bool in_memory = getxattr("/dev/shm", "user.test", NULL, 0) < 0 && errno == ENODATA;

	snprintf(self->folder, sizeof(self->folder), "%s/bpe-output-XXXXXX",
		 getenv("TMPDIR") ?: in_memory ? "/dev/shm" : "/tmp");
	ASSERT_NE(NULL, mkdtemp(self->folder));
	ASSERT_EQ(0, chdir(self->folder));
	self->xattrs = !setxattr(".", "user.test", "", 0, 0);
}

FIXTURE_TEARDOWN(output)
{
	wipe(self->folder);
	EXPECT_EQ(0, rmdir(self->folder));
}

TEST_F(output, each_format_has_its_bytes)
{
	static const uint32_t vocabularies[] = { 65499, 65500, 65536, 65537 };
	static const uint64_t documents[] = { 2, 3, 2048, 4500 };

	for_each_format(format) {
		for (size_t i = 0; i < 16; i++) {
			struct output_config config = config_for(format, vocabularies[i / 4]);

			config.file_tokens = 50000;
			ASSERT_EQ(0, run(&config, documents[i % 4], 0));
			ASSERT_TRUE(is_finished(&config, documents[i % 4]));
			wipe(".");
		}
	}
}

TEST_F(output, extras_follow_the_documents_through_a_shuffle)
{
	static const size_t memories[] = { 1024, 5000, 65536, 0 };
	uint64_t state = 1234567;

	/* The first number that SplitMix64's reference code gives for this seed. */
	ASSERT_EQ(6457827717110365317, splitmix64(&state));
	for_each_format(format) {
		for (unsigned int i = 0; i <= ARRAY_SIZE(memories); i++) {
			struct output_config config = config_for(format, i % 2 ? 50257 : 128256);

			config = with_extras(config, i < ARRAY_SIZE(memories));
			config.shuffle_memory = memories[i % ARRAY_SIZE(memories)];
			config.file_tokens = 50000;
			config.min_file_tokens *= 500;
			ASSERT_EQ(0, run(&config, 3000, i));
			ASSERT_TRUE(is_finished(&config, 3000));
			wipe(".");
		}
	}
}

TEST_F(output, a_dropped_document_leaves_no_sequence_or_mask)
{
	for (int shuffle = 0; shuffle < 2; shuffle++) {
		struct output_config config = config_for(BPE_CORPUS_MEGATRON, 50257);
		struct input_position at;
		unsigned int seed = 0;
		struct output *out;

		config = with_extras(config, shuffle);
		ASSERT_EQ(0, output_open(&config, &at, &out) ?: fill(out, &config, &at, 5, 0));
		/* More than the buffers hold. */
		for (int i = 0; i < 20000; i++)
			ASSERT_EQ(0, append(out, &config, 4, &seed) ?: output_sequence(out, 3));
		ASSERT_EQ(0, output_drop_open(out, NULL) ?: fill(out, &config, &at, 13, 0));
		ASSERT_EQ(0, output_finish(out, &at, NULL, NULL));
		output_close(out);
		EXPECT_TRUE(is_finished(&config, 13));
		wipe(".");
	}
}

static int stop(void *countdown)
{
	return --*(int *)countdown ? 0 : -EINTR;
}

TEST_F(output, a_stopped_shuffle_needs_no_input_again)
{
	struct output_config config = with_extras(config_for(BPE_CORPUS_NPY, 50257), true), other;
	int countdown = 1200;

	config.poll = stop;
	config.arg = &countdown;
	ASSERT_EQ(-EINTR, run(&config, 200, 0));
	EXPECT_EQ(0, finals(&got)->len);
	config.resume = true;
	other = config;
	other.seed++;
	EXPECT_EQ(-ESTALE, run(&other, 200, 0));
	EXPECT_EQ(0, run(&config, 0, 0));
	EXPECT_TRUE(is_finished(&config, 200));
}

/* Thirteen documents have 486 ids, which files of 9, 243 and 486 hold exactly. */
TEST_F(output, host_and_device_give_the_same_files)
{
	static const uint64_t sizes[] = { 9, 243, 100, 31, 486, 487, 485 };

	for_each_format(format) {
		for (unsigned int seed = 1; seed <= 14; seed++) {
			struct output_config config = config_for(format, seed % 2 ? 50257 : 128256);

			config.file_tokens = sizes[seed % ARRAY_SIZE(sizes)];
			ASSERT_EQ(0, run(&config, 13, seed));
			ASSERT_TRUE(is_finished(&config, 13));
			wipe(".");
		}
	}
	EXPECT_FALSE(sys.early_rename);
}

TEST_F(output, overflow_moves_on_and_leaves_no_empty_file)
{
	struct output_config config = config_for(BPE_CORPUS_LLMC, 128256);
	struct output_tail tail;
	struct input_position at;
	struct output *out;

	config.file_tokens = 40000;
	ASSERT_EQ(0, output_open(&config, &at, &out));
	ASSERT_EQ(0, output_tail(out, &tail));
	EXPECT_EQ(40000, tail.room);
	for (model.nr_ids = 0; model.nr_ids < 120000; model.nr_ids++)
		model.ids[model.nr_ids] = id_at(&config, model.nr_ids);
	expect_ids(0, 120000, 4);
	ASSERT_EQ(480000, pwrite(tail.fd, want.data, want.len, tail.offset));
	EXPECT_EQ(-EIO, output_advance(out, 120001));
	ASSERT_EQ(0, output_advance(out, 120000) ?: output_document(out, 120000));
	ASSERT_EQ(0, output_tail(out, &tail) ?: output_finish(out, &at, NULL, NULL));
	EXPECT_EQ(3, output_totals(out)->nr_files);
	output_close(out);
	want.len = 0;
	expect_llmc(&config, 4);
	EXPECT_TRUE(same(&want, finals(&got)));
	EXPECT_FALSE(exists("out.partial"));
}

TEST_F(output, bytes_are_written_once)
{
	struct output_config config = config_for(BPE_CORPUS_MEGATRON, 50257);

	ASSERT_EQ(0, run(&config, 5000, 0));
	/* Each of the 163 documents that have no sequence or two is noted in 16 bytes. */
	EXPECT_LT(sys.written, finals(&got)->len + 163 * 16 + 512);
}

/* Returns KILLED, an errno, or 0 if the run had fewer steps.  @err 0 kills. */
static int run_broken(const struct output_config *config, int at_step, int err)
{
	int status;

	if (!fork()) {
		sys.countdown = at_step;
		sys.err = err;
		err = -run(config, 7, 3);
		_exit(err ?: sys.countdown ? 0 : KILLED);
	}
	return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

enum { REPLACE = 1, EXTRAS = 2, SHUFFLE = 4 };

static void break_each_step(struct __test_metadata *_metadata, bool xattrs, int err, int how)
{
	static const char *const leads[] = { "", "out.idx", "out_000000.bin", "out.bin", "out.npy" };
	bool replace = how & REPLACE;

	for_each_format(format) {
		struct output_config config = config_for(format, 50257);
		int at_step = 0, ret;

		/* These two differ from a plain run only towards the end. */
		if (replace || sys.nfs) {
			sys.countdown = INT_MAX;
			ASSERT_EQ(0, run_until(&config, 7, 3, false));
			at_step = INT_MAX - sys.countdown;
			sys.countdown = 0;
			wipe(".");
		}
		do {
			config = config_for(format, 128256);
			config.identity[0] = 0;
			config = format % 2 ? with_extras(config, false) : config;
			ASSERT_EQ(0, replace ? run(&config, 13, 0) : 0);
			finals(&old);
			config = config_for(format, 50257);
			config = how & EXTRAS ? with_extras(config, how & SHUFFLE) : config;
			config.overwrite = replace;
			ret = run_broken(&config, ++at_step, err);
			ASSERT_TRUE(!ret || ret == KILLED || ret == err);
			/* A reader finds the old output, the new one, or none. */
			ASSERT_TRUE(!exists(leads[format]) || same(finals(&got), &old) ||
				    same(&got, expect(&config, 7)));
			config.resume = true;
			config.overwrite = !exists(CHECKPOINT) && (replace || !xattrs);
			ASSERT_EQ(0, run(&config, 7, 5))
				TH_LOG("step %d: %s", at_step, bpe_error_message());
			ASSERT_TRUE(is_finished(&config, 7));
			wipe(".");
		} while (ret);
		EXPECT_GT(at_step, 25);
	}
}

TEST_F(output, resumes_after_a_kill_at_each_step)
{
	break_each_step(_metadata, self->xattrs, 0, 0);
}

TEST_F(output, resumes_after_a_kill_while_overwriting)
{
	break_each_step(_metadata, self->xattrs, 0, REPLACE);
}

TEST_F(output, resumes_after_a_kill_without_rename_noreplace)
{
	sys.nfs = true;
	break_each_step(_metadata, self->xattrs, 0, 0);
}

TEST_F(output, resumes_after_a_full_disk_at_each_step)
{
	break_each_step(_metadata, self->xattrs, ENOSPC, 0);
}

TEST_F(output, resumes_after_a_kill_with_a_table_a_mask_and_a_short_file)
{
	break_each_step(_metadata, self->xattrs, 0, EXTRAS);
}

TEST_F(output, resumes_after_a_kill_in_a_shuffle)
{
	break_each_step(_metadata, self->xattrs, 0, REPLACE | EXTRAS | SHUFFLE);
}

TEST_F(output, resumes_after_a_full_disk_in_a_shuffle)
{
	break_each_step(_metadata, self->xattrs, ENOSPC, EXTRAS | SHUFFLE);
}

/* Seven documents have 297 ids, so the third file has 97. */
TEST_F(output, a_join_is_undone_for_another_minimum)
{
	struct output_config config = config_for(BPE_CORPUS_LLMC, 50257);
	int at_step = 0;

	config.resume = true;
	do {
		wipe(".");
		config.min_file_tokens = 98;
		ASSERT_EQ(KILLED, run_broken(&config, ++at_step, 0));
	} while (load(&got, "out.partial/bpe.ids_000001.bin")->len != 30 + 1024 + 2 * 197);
	config.min_file_tokens = 97;
	EXPECT_EQ(0, run(&config, 7, 0));
	EXPECT_TRUE(is_finished(&config, 7) && exists("out_000002.bin"));
}

TEST_F(output, resumes_after_the_file_size_limit)
{
	struct rlimit before, limit;

	signal(SIGXFSZ, SIG_IGN);
	ASSERT_EQ(0, getrlimit(RLIMIT_FSIZE, &before));
	limit = before;
	for_each_format(format) {
		struct output_config config = config_for(format, 50257);
		int err;

		config.resume = true;
		limit.rlim_cur = 0;
		do {
			limit.rlim_cur += 61;
			setrlimit(RLIMIT_FSIZE, &limit);
			err = run(&config, 13, limit.rlim_cur);
			setrlimit(RLIMIT_FSIZE, &before);
		} while (err == -EFBIG);
		ASSERT_EQ(0, err);
		EXPECT_GT(limit.rlim_cur, 900);
		EXPECT_TRUE(is_finished(&config, 13));
		wipe(".");
	}
}

TEST_F(output, nothing_is_saved_after_a_failed_sync)
{
	struct output_config config = config_for(BPE_CORPUS_RAW, 50257);
	struct input_position at;
	struct output *out;

	ASSERT_EQ(0, output_open(&config, &at, &out));
	ASSERT_EQ(0, fill(out, &config, &at, 4, 0));
	load(&old, CHECKPOINT);
	sys.countdown = 2;	/* after the write of the buffer */
	sys.err = EIO;
	EXPECT_EQ(-EIO, output_checkpoint(out, &at));
	EXPECT_EQ(-EIO, output_checkpoint(out, &at));
	EXPECT_EQ(-EIO, output_finish(out, &at, NULL, NULL));
	EXPECT_TRUE(says(IDS));
	output_close(out);
	EXPECT_TRUE(same(&old, load(&got, CHECKPOINT)));
}

/* Only the one sync fails, as when the kernel has already reported a lost write. */
TEST_F(output, nothing_is_saved_after_a_failed_sync_in_the_background)
{
	struct output_config config = config_for(BPE_CORPUS_RAW, 50257);
	char folder[] = "/var/tmp/bpe-output-XXXXXX";
	static const uint32_t ids[1 << 18];
	struct input_position at;
	struct output *out;
	struct stat st;

	if (stat("/var/tmp", &st) || !major(st.st_dev))
		SKIP(return, "/var/tmp is not on a block device");
	ASSERT_TRUE(mkdtemp(folder) && !chdir(folder));
	ASSERT_EQ(0, output_open(&config, &at, &out));
	ASSERT_EQ(0, output_ids(out, ids, 1 << 18) ?: output_document(out, 1 << 18) ?:
		     output_checkpoint(out, &at));
	sys.err = EIO;
	sys.countdown = 1;
	output_sync_early(out);
	while (sys.countdown)
		usleep(1000);
	EXPECT_EQ(-EIO, output_checkpoint(out, &at));
	EXPECT_EQ(-EIO, output_finish(out, &at, NULL, NULL));
	EXPECT_TRUE(says(IDS));
	output_close(out);
	wipe(folder);
	EXPECT_EQ(0, rmdir(folder));
}

/* Megatron, one document of two ids and one open id.  Never change these bytes. */
static const char version_1[] =
	"\x42\x50\x45\x43\x4b\x50\x54\x00\x01\x00\x00\x00\x00\x00\x00\x00"
	"\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10"
	"\x01\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff"
	"\x01\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00"
	"\x01\x00\x00\x00\x00\x00\x00\x00\x0b\x00\x00\x00\x00\x00\x00\x00"
	"\x0c\x00\x00\x00\x00\x00\x00\x00\x0d\x00\x00\x00\x00\x00\x00\x00"
	"\x0e\x00\x00\x00\x00\x00\x00\x00\x0f\x00\x00\x00\x00\x00\x00\x00"
	"\x10\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	"\xb3\x6c\x79\xe7\x33\x15\xb5\xfd";

TEST_F(output, a_version_1_checkpoint_opens)
{
	struct output_config config = config_for(BPE_CORPUS_MEGATRON, 50257);
	const struct input_position stored = { 11, 12, 13, 14, 15, 16 };
	const char index[38] = { [34] = 2 };
	uint8_t identity[16];
	struct input_position at;
	struct output *out;

	ASSERT_EQ(0, mkdir("out.partial", 0777));
	ASSERT_TRUE(put(CHECKPOINT, version_1, sizeof(version_1) - 1));
	ASSERT_TRUE(put(IDS, "aabbccscratch", 13) && put(INDEX, index, sizeof(index)));
	config.resume = true;
	EXPECT_EQ(-ESTALE, output_open(&config, &at, &out));
	config.old_rules = output_has_old_run("out", config.format, identity);
	EXPECT_EQ(0, memcmp(identity, config.identity, sizeof(identity)));
	ASSERT_EQ(0, output_open(&config, &at, &out));
	ASSERT_EQ(0, output_checkpoint(out, &at));
	add(&old, CHECKPOINT, strlen(CHECKPOINT));
	add(&old, version_1, sizeof(version_1) - 1);
	EXPECT_TRUE(same(&old, load(&got, CHECKPOINT)));
	EXPECT_EQ(0, memcmp(&stored, &at, sizeof(at)));
	EXPECT_EQ(1, output_totals(out)->open_tokens);
	EXPECT_EQ(0, output_document(out, 1) ?: output_document(out, 0));
	EXPECT_EQ(0, output_finish(out, &at, NULL, NULL));
	EXPECT_EQ(3, output_totals(out)->documents);
	output_close(out);
	add(&want, "out.binaabbcc", 13);
	EXPECT_TRUE(same(&want, load(&got, "out.bin")));
	/* The empty document has a sequence too. */
	EXPECT_EQ(strlen("out.idx") + 34 + 3 * 12 + 4 * 8, load(&got, "out.idx")->len);
	EXPECT_EQ(self->xattrs, output_has_old_run("out", config.format, identity));
}

/* The error of a run, or 1 if it changed a file. */
static int refusal(const struct output_config *config)
{
	static const char all[] = "{" FINALS ",out.partial/bpe.[cimtu]*}";
	int err;

	load(&old, all);
	err = run(config, 13, 0);
	return same(&old, load(&got, all)) ? err : 1;
}

TEST_F(output, damage_is_refused_and_kept)
{
	struct output_config config = config_for(BPE_CORPUS_MEGATRON, 50257);
	char record[sizeof(version_1)];
	uint8_t identity[16];

	ASSERT_EQ(0, run_until(&config, 7, 1, false));
	EXPECT_FALSE(output_has_old_run("out", config.format, identity));
	config.resume = true;
	ASSERT_EQ(0, truncate(INDEX, 40));
	EXPECT_EQ(-EUCLEAN, refusal(&config));
	EXPECT_TRUE(says(INDEX));
	ASSERT_EQ(0, truncate(IDS, 10));
	EXPECT_EQ(-EUCLEAN, refusal(&config));
	EXPECT_TRUE(says(IDS));
	for (size_t i = 0; i < sizeof(record) - 1; i++) {
		memcpy(record, version_1, sizeof(record));
		ASSERT_TRUE(put(CHECKPOINT, record, i ?: sizeof(record)));
		ASSERT_EQ(-EUCLEAN, refusal(&config));
		record[i] ^= 2;
		ASSERT_TRUE(put(CHECKPOINT, record, sizeof(record) - 1));
		ASSERT_EQ(i / 4 == 2 ? -EPROTONOSUPPORT : -EUCLEAN, refusal(&config));
	}
	config.resume = false;
	config.overwrite = true;
	EXPECT_EQ(0, run(&config, 13, 0));
	EXPECT_TRUE(is_finished(&config, 13));
}

TEST_F(output, an_unfinished_run_is_not_lost_or_mixed)
{
	struct output_config config = config_for(BPE_CORPUS_LLMC, 50257), other[7];

	ASSERT_EQ(0, run_until(&config, 1, 0, false));
	EXPECT_FALSE(exists("out.partial"));
	ASSERT_EQ(0, run_until(&config, 7, 0, false));
	EXPECT_EQ(-EEXIST, refusal(&config));
	EXPECT_TRUE(says("--resume") && says("--overwrite"));
	config.resume = true;
	for (size_t i = 0; i < ARRAY_SIZE(other); i++)
		other[i] = config;
	other[0].identity[15]++;
	other[1].format = BPE_CORPUS_RAW;
	other[2].nr_ids = 128256;
	other[3].file_tokens++;
	other[4].table = true;
	other[5].mask = true;
	other[6].shuffle = true;
	for (size_t i = 0; i < ARRAY_SIZE(other); i++)
		EXPECT_EQ(-ESTALE, refusal(&other[i]));
}

TEST_F(output, unrelated_files_stay)
{
	struct output_config config = config_for(BPE_CORPUS_LLMC, 50257);
	struct input_position at;
	struct output *out;

	ASSERT_TRUE(put("out_000077.bin", "x", 1));
	EXPECT_EQ(-EEXIST, refusal(&config));
	EXPECT_FALSE(exists("out.partial"));

	config.format = BPE_CORPUS_MEGATRON;
	ASSERT_EQ(0, output_open(&config, &at, &out));
	EXPECT_EQ(-EBUSY, refusal(&config));
	ASSERT_TRUE(put("out.idx", "x", 1) && put("out.partial/notes", "x", 1));
	ASSERT_EQ(0, fill(out, &config, &at, 2, 0));
	EXPECT_EQ(-EEXIST, output_finish(out, &at, NULL, NULL));
	output_close(out);
	EXPECT_FALSE(exists("out.bin"));
	ASSERT_EQ(0, unlink("out.idx"));
	config.resume = true;
	EXPECT_EQ(0, run(&config, 0, 0));

	config = config_for(BPE_CORPUS_LLMC, 50257);
	config.overwrite = true;
	ASSERT_TRUE(put("out_20240101.bin", "x", 1));
	EXPECT_EQ(0, run(&config, 7, 0));
	EXPECT_FALSE(exists("out_000077.bin"));
	EXPECT_TRUE(exists("out_20240101.bin") && exists("out.partial/notes") && exists("out.idx"));
}

static void add_path(void *arg, const char *path)
{
	add(arg, path, strlen(path) + 1);
}

TEST_F(output, a_finished_run_knows_only_its_own_files)
{
	struct output_config config = config_for(BPE_CORPUS_MEGATRON, 50257);
	const struct timespec times[2] = { { 1, 0 }, { 1, 0 } };
	struct input_position at;
	struct output *out;

	if (!self->xattrs)
		SKIP(return, "the temporary folder has no user attributes");
	ASSERT_EQ(0, run(&config, 13, 0));
	EXPECT_EQ(-EEXIST, refusal(&config));
	config.resume = true;
	ASSERT_EQ(0, output_open(&config, &at, &out));
	EXPECT_EQ(UINT64_MAX, at.input);
	EXPECT_EQ(486, output_totals(out)->tokens);
	EXPECT_EQ(0, output_finish(out, &at, add_path, &want));
	output_close(out);
	EXPECT_EQ(0, memcmp(want.data, "out.bin\0out.idx\0", 17));
	EXPECT_TRUE(is_finished(&config, 13));

	config.identity[0]++;
	EXPECT_EQ(-EEXIST, refusal(&config));
	config.identity[0]--;
	ASSERT_EQ(0, utimensat(AT_FDCWD, "out.bin", times, 0));
	EXPECT_EQ(-EEXIST, refusal(&config));
	EXPECT_TRUE(says("looks finished"));
}

TEST_F(output, limits_are_refused)
{
	struct output_config config = config_for(BPE_CORPUS_LLMC, 50257);
	const uint32_t wide = 65536;
	struct output_tail tail;
	struct input_position at;
	struct output *out;

	config.file_tokens = INT32_MAX + 1ULL;
	EXPECT_EQ(-EINVAL, refusal(&config));
	config.format = BPE_CORPUS_MEGATRON;
	config.prefix = "out/";
	EXPECT_EQ(-EINVAL, refusal(&config));
	config.prefix = "out";
	ASSERT_EQ(0, output_open(&config, &at, &out) ?: output_tail(out, &tail));
	ASSERT_EQ(0, ftruncate(tail.fd, 1LL << 32));
	ASSERT_EQ(0, output_advance(out, 1ULL << 31));
	EXPECT_EQ(-EOVERFLOW, output_document(out, 1ULL << 31));
	EXPECT_EQ(0, output_document(out, INT32_MAX));
	EXPECT_EQ(-EINVAL, output_finish(out, &at, NULL, NULL));
	EXPECT_EQ(-ERANGE, output_ids(out, &wide, 1));
	output_close(out);
}

TEST_F(output, makes_folders_and_knows_its_names)
{
	struct output_config config = config_for(BPE_CORPUS_NPY, 50257);
	struct stat st;

	umask(027);
	config.prefix = "a//b/out";
	ASSERT_EQ(0, run(&config, 7, 0));
	ASSERT_EQ(0, stat("a/b/out.npy", &st));
	EXPECT_EQ(0640, st.st_mode & 0777);
	ASSERT_EQ(0, symlink("a/b/out.npy", "link"));
	EXPECT_TRUE(output_owns("a/b/out", "link"));
	EXPECT_TRUE(output_owns("a/b/out", "./a/../a/b/out_000003.bin"));
	EXPECT_TRUE(output_owns("out", "out-00001-of-00004.partial/bpe.index"));
	EXPECT_TRUE(output_owns("out-00002-of-00004", "out-00001-of-00004.idx"));
	EXPECT_FALSE(output_owns("out", "a/b/out.npy"));
	EXPECT_FALSE(output_owns("out", "out.jsonl"));
	EXPECT_FALSE(output_owns("out", "output.bin"));
}

TEST_HARNESS_MAIN

/* NOLINTEND(bugprone-suspicious-semicolon) */
