// SPDX-License-Identifier: MIT
/*
 * Which devices, file systems and kinds of file are accepted.  For each refusal this
 * checks the ioctl's reason, libbpe's fallback and the advice of bpe doctor.  It is
 * one program because loading a vocabulary is slow in a guest.
 */
#include <limits.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/swap.h>

#include <linux/fs.h>
#include <linux/fscrypt.h>
#include <linux/fsverity.h>

#include "../kmod/prompt.h"
#include "caller32.h"
#include "kselftest_harness.h"
#include "storage.h"

/* Some tests load several modules, which is slow in an emulated guest. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	180

#define NVME_INVALID_OPCODE	1

/* A file at MNT is refused as the input, as the output and in a prompt, beside one that is fine. */
static bool module_refuses(struct job *job, int err, enum bpe_reason reason)
{
	struct job other, prompt;
	bool refused;

	job_init(&other, KIB, 1);
	move_output(&other, MNT "/ids");
	refused = is_refused(&other, err, reason);

	move_input(job, TEXT);
	prompt_of_files(&prompt, (int[]){ other.in, job->in }, 2, 2, 100, 1);
	refused &= job_run(&prompt) == -err && prompt.args.reason == reason;
	job_free(&other);
	return is_refused(job, err, reason) && refused;
}

static bool refused_both_ways(struct job *job, int err, enum bpe_reason reason)
{
	return module_refuses(job, err, reason) && falls_back(job, reason);
}

static void unmount(struct job *job)
{
	job_free(job);
	must(!umount(MNT));
}

/* Stacked devices */

TEST(device_mapper)
{
	struct job job;

	BEGIN(&job, SPARE);
	start_dm(SPARE);
	mount_new_ext4(DM_DEV, "", "");
	EXPECT_TRUE(refused_both_ways(&job, ENODEV, BPE_REASON_DEVICE_MAPPER));
	EXPECT_TRUE(doctor_says(MNT, "is a device-mapper device"));
	EXPECT_TRUE(fix_works("."));
	unmount(&job);
	stop_dm();
}

TEST(md)
{
	struct job job;

	BEGIN(&job, SPARE);
	start_md(SPARE);
	mount_new_ext4(MD_DEV, "", "");
	EXPECT_TRUE(refused_both_ways(&job, ENODEV, BPE_REASON_MD));
	EXPECT_TRUE(doctor_says(TEXT, MD_DEV " is an md array"));
	unmount(&job);
	stop_md();
}

TEST(loop)
{
	struct job job;
	const char *dev;

	BEGIN(&job, SPARE);
	dev = start_loop(SPARE);
	mount_new_ext4(dev, "", "");
	EXPECT_TRUE(refused_both_ways(&job, ENODEV, BPE_REASON_LOOP));
	EXPECT_TRUE(doctor_says(TEXT, "%s is a loop device", dev));
	unmount(&job);
}

/* Other file systems */

TEST(tmpfs)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_at(MNT, "tmpfs", "tmpfs", "");
	EXPECT_TRUE(module_refuses(&job, EOPNOTSUPP, BPE_REASON_FS_TYPE));
	EXPECT_TRUE(library_refuses(&job, BPE_REASON_FS_TYPE));
	/* Where the kernel shows that the text is cached, libbpe does not ask the module. */
	EXPECT_TRUE(falls_back(&job, BPE_REASON_FS_TYPE) || falls_back(&job, BPE_REASON_NONE));
	EXPECT_TRUE(doctor_says(TEXT, MNT " is tmpfs"));
}

TEST(overlayfs)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	must(!chdir(MNT) && !mkdir("lower", 0755) && !mkdir("upper", 0755) && !mkdir("work", 0755));
	mount_at(MNT, "overlay", "overlay", "lowerdir=lower,upperdir=upper,workdir=work");
	EXPECT_TRUE(refused_both_ways(&job, EOPNOTSUPP, BPE_REASON_FS_TYPE));
	EXPECT_TRUE(doctor_says(TEXT, MNT " is overlay"));
}

TEST(ext2)
{
	struct job job;

	BEGIN(&job, SPARE);
	make_ext4(SPARE, "-O none");
	mount_at(MNT, SPARE, "ext2", "");
	EXPECT_TRUE(refused_both_ways(&job, EOPNOTSUPP, BPE_REASON_FS_TYPE));
}

/* Kinds of file */

static void encrypt_folder(const char *path)
{
	struct fscrypt_policy_v2 policy = {
		.version = FSCRYPT_POLICY_V2,
		.contents_encryption_mode = FSCRYPT_MODE_AES_256_XTS,
		.filenames_encryption_mode = FSCRYPT_MODE_AES_256_CTS,
	};
	struct fscrypt_add_key_arg *key = calloc(1, sizeof(*key) + FSCRYPT_MAX_KEY_SIZE);
	int fd = open_path(path, O_RDONLY);

	must(key);
	key->key_spec.type = FSCRYPT_KEY_SPEC_TYPE_IDENTIFIER;
	key->raw_size = FSCRYPT_MAX_KEY_SIZE;
	must(!ioctl(fd, FS_IOC_ADD_ENCRYPTION_KEY, key));
	memcpy(policy.master_key_identifier, key->key_spec.u.identifier,
	       sizeof(policy.master_key_identifier));
	must(!ioctl(fd, FS_IOC_SET_ENCRYPTION_POLICY, &policy));
	free(key);
	close(fd);
}

TEST(encrypted)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "-O encrypt", "");
	must(!mkdir(MNT "/secret", 0755));
	encrypt_folder(MNT "/secret");
	must(!mount(MNT "/secret", MNT, NULL, MS_BIND, NULL));
	EXPECT_TRUE(refused_both_ways(&job, EOPNOTSUPP, BPE_REASON_ENCRYPTED));
	EXPECT_TRUE(doctor_says(TEXT, "it is encrypted"));
}

/* Such a file cannot be opened for writing, so it can only be an input. */
TEST(verity)
{
	struct fsverity_enable_arg verity = {
		.version = 1, .hash_algorithm = FS_VERITY_HASH_ALG_SHA256, .block_size = 4096,
	};
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "-O verity", "");
	move_input(&job, TEXT);
	must(!ioctl(job.in, FS_IOC_ENABLE_VERITY, &verity));
	EXPECT_TRUE(is_refused(&job, EOPNOTSUPP, BPE_REASON_VERITY));
	EXPECT_TRUE(falls_back(&job, BPE_REASON_VERITY));
	EXPECT_TRUE(doctor_says(TEXT, "fs-verity"));
	EXPECT_TRUE(fix_works(TEXT ".copy"));
}

TEST(dax)
{
	struct job job;

	BEGIN(&job, PMEM);
	mount_new_ext4(PMEM, "", "dax=always");
	EXPECT_TRUE(refused_both_ways(&job, EOPNOTSUPP, BPE_REASON_DAX));
}

TEST(not_nvme)
{
	struct job job;

	BEGIN(&job, PMEM);
	mount_new_ext4(PMEM, "", "");
	EXPECT_TRUE(refused_both_ways(&job, ENODEV, BPE_REASON_NOT_NVME));
	EXPECT_TRUE(doctor_says(TEXT, "%s is not an NVMe namespace", PMEM));
}

#define WITH_JOURNAL	"-b 1024 -O has_journal -J size=1"

TEST(data_journal_mount)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, WITH_JOURNAL, "data=journal");
	EXPECT_TRUE(refused_both_ways(&job, EOPNOTSUPP, BPE_REASON_DATA_JOURNAL));
	job_free(&job);
	EXPECT_TRUE(doctor_says(TEXT, "mounted with data=journal"));
	EXPECT_TRUE(fix_works(TEXT));
}

TEST(data_journal_attribute)
{
	struct job job;

	BEGIN(&job, SPARE);
	/* ext4 ignores the attribute under delayed allocation.  New files inherit it. */
	mount_new_ext4(SPARE, WITH_JOURNAL, "nodelalloc");
	set_attribute(open_path(MNT, O_RDONLY), FS_JOURNAL_DATA_FL, true);
	EXPECT_TRUE(refused_both_ways(&job, EOPNOTSUPP, BPE_REASON_DATA_JOURNAL));
	EXPECT_TRUE(doctor_says(MNT, "chattr -j " MNT "\n"));
	EXPECT_TRUE(fix_works(MNT));
	EXPECT_TRUE(doctor_says(TEXT, "chattr -j " TEXT));
	EXPECT_TRUE(fix_works(TEXT));
	EXPECT_TRUE(stays_on_device(&job));
}

TEST(inline_data)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "-I 256 -O inline_data", "");
	move_input(&job, MNT "/large");
	EXPECT_TRUE(stays_on_device(&job));

	job.len = 40;
	move_input(&job, TEXT);
	EXPECT_TRUE(is_refused(&job, EOPNOTSUPP, BPE_REASON_INLINE));
	/* So short a text never reaches the module. */
	EXPECT_TRUE(falls_back(&job, BPE_REASON_NONE));
	EXPECT_TRUE(doctor_says(TEXT, "lies in its inode"));

	move_input(&job, MNT "/large");
	job.args.out_fd = job.out = open_path(TEXT, O_RDWR);
	EXPECT_TRUE(is_refused(&job, EOPNOTSUPP, BPE_REASON_INLINE));
}

TEST(swap)
{
	/* Version, last page and the number of bad pages. */
	const uint32_t header[] = { 1, TEXT_LEN / getpagesize() - 1, 0 };
	static const char magic[10] = "SWAPSPACE2";
	struct job job, other;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	memcpy(job.text + KIB, header, sizeof(header));
	memcpy(job.text + getpagesize() - sizeof(magic), magic, sizeof(magic));
	move_input(&job, TEXT);
	job_init(&other, KIB, 1);
	other.args.out_fd = other.out = reopen(job.in, O_RDWR);
	must(!fsync(job.in) && !swapon(TEXT, 0));

	EXPECT_TRUE(is_refused(&job, ETXTBSY, BPE_REASON_SWAP));
	EXPECT_TRUE(is_refused(&other, ETXTBSY, BPE_REASON_SWAP));
	EXPECT_TRUE(falls_back(&job, BPE_REASON_SWAP));
	EXPECT_TRUE(doctor_says(TEXT, "swapoff " TEXT));
	EXPECT_TRUE(fix_works(TEXT));
	swapoff(TEXT);
}

/* These two attributes forbid only writing, so such an input is still offloaded. */
TEST(immutable_and_append_only)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	move_input(&job, TEXT);
	move_output(&job, MNT "/ids");
	set_attribute(job.in, FS_IMMUTABLE_FL | FS_APPEND_FL, true);
	EXPECT_TRUE(stays_on_device(&job));

	set_attribute(job.out, FS_IMMUTABLE_FL, true);
	EXPECT_TRUE(is_refused(&job, EPERM, BPE_REASON_IMMUTABLE));
	set_attribute(job.out, FS_IMMUTABLE_FL, false);
	set_attribute(job.out, FS_APPEND_FL, true);
	EXPECT_TRUE(is_refused(&job, EPERM, BPE_REASON_APPEND));
	set_attribute(job.out, FS_APPEND_FL, false);
	EXPECT_TRUE(is_offloaded(&job));
}

TEST(immutable_folder)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	move_input(&job, TEXT);
	set_attribute(open_path(MNT, O_RDONLY), FS_IMMUTABLE_FL, true);
	EXPECT_TRUE(stays_on_device(&job));
	EXPECT_FALSE(doctor_notes(TEXT, "no scratch folder"));

	/* Without staged results, the ids need a scratch file. */
	attach_as(0, 0, STAGING);
	EXPECT_TRUE(falls_back(&job, BPE_REASON_NO_FEATURE));
	EXPECT_TRUE(doctor_says(TEXT, "no scratch folder"));
	EXPECT_TRUE(fix_works(TEXT));
	attach_with_limits(0, 0);
}

TEST(xfs_realtime)
{
	struct job job;
	char options[PATH_MAX];

	BEGIN(&job, SPARE);
	if (!PCIE)
		SKIP(return, "BPE_TEST_PCIE is not set");
	must(!shell(NULL, 0, "exec mkfs.xfs -qfK -m reflink=0 -d rtinherit=1 -r rtdev=%s %s", PCIE,
		    SPARE));
	snprintf(options, sizeof(options), "rtdev=%s", PCIE);
	mount_at(MNT, SPARE, "xfs", options);
	EXPECT_TRUE(refused_both_ways(&job, EXDEV, BPE_REASON_CROSS_DEVICE));
	EXPECT_TRUE(doctor_says(TEXT, "realtime"));

	/* It has no block yet that would show where its blocks are going to lie. */
	job_init(&job, KIB, 1);
	job.args.out_fd = job.out = new_file_in(MNT);
	EXPECT_TRUE(is_refused(&job, EXDEV, BPE_REASON_CROSS_DEVICE));
}

/* Read-only places */

static bool gives_prompts(const struct job *job)
{
	struct job prompt;

	prompt_of_files(&prompt, &job->in, 1, 8, 2 * KIB, 1);
	return is_offloaded(&prompt);
}

/* No file on it can be open for writing, so only libbpe's scratch file can meet a refusal. */
TEST(read_only_mount)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	move_input(&job, TEXT);
	must(!mount(NULL, MNT, NULL, MS_REMOUNT | MS_RDONLY, NULL));
	EXPECT_TRUE(is_offloaded(&job));
	EXPECT_TRUE(gives_prompts(&job));
	EXPECT_TRUE(stays_on_device(&job));
	EXPECT_TRUE(doctor_notes(TEXT, MNT " is read-only"));

	attach_as(0, 0, STAGING);
	EXPECT_TRUE(falls_back(&job, BPE_REASON_NO_FEATURE));
	EXPECT_TRUE(library_refuses(&job, BPE_REASON_READ_ONLY));
	EXPECT_TRUE(doctor_says(MNT, "remount,rw " MNT));
	EXPECT_TRUE(fix_works(TEXT));
	attach_with_limits(0, 0);
}

static bool refused_while_read_only(struct job *job, const char *dev)
{
	bool right;

	/* Nothing may be left to write back meanwhile. */
	sync();
	set_read_only(dev, true);
	right = is_refused(job, EROFS, BPE_REASON_READ_ONLY) && gives_prompts(job) &&
		stays_on_device(job);

	attach_as(0, 0, STAGING);
	right &= is_refused(job, EROFS, BPE_REASON_READ_ONLY) &&
		 library_refuses(job, BPE_REASON_READ_ONLY) &&
		 doctor_says(TEXT, "blockdev --setrw %s\n", dev) && fix_works(TEXT);
	attach_with_limits(0, 0);
	set_read_only(dev, false);
	return right;
}

TEST(read_only_device)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	move_input(&job, TEXT);
	move_output(&job, MNT "/ids");
	EXPECT_TRUE(refused_while_read_only(&job, SPARE));
	EXPECT_TRUE(refused_while_read_only(&job, test_dev()));
	EXPECT_TRUE(is_offloaded(&job));
}

/* Namespaces */

static int administer(unsigned long cmd, const char *dev)
{
	struct bpe_attach args = { .fd = open_path(dev, O_RDONLY) };
	int err = ioctl(bpe_fd(), cmd, &args);

	must(!err || args.reason);
	close(args.fd);
	return args.reason;
}

TEST(attach_of_a_partition)
{
	struct job job;

	BEGIN(&job, SPARE);
	EXPECT_EQ(BPE_REASON_PARTITION, administer(BPE_IOC_ATTACH, SPARE));
	EXPECT_EQ(BPE_REASON_PARTITION, administer(BPE_IOC_DETACH, SPARE));
	EXPECT_TRUE(is_offloaded(&job));
}

static void start_on_pcie(struct job *job)
{
	mount_new_ext4(PCIE, "", "");
	move_input(job, TEXT);
	move_output(job, MNT "/ids");
	/* The base form needs these. */
	job->args.flags = BPE_F_SPECIAL | BPE_F_NO_NUL;
	job->args.out_len = 8 * KIB;
}

TEST(pcie_lacks_tokenize)
{
	struct job job;

	BEGIN(&job, PCIE);
	start_on_pcie(&job);
	EXPECT_TRUE(is_refused(&job, ENXIO, BPE_REASON_NOT_ATTACHED));
	EXPECT_TRUE(doctor_says(TEXT, "bpe attach %s\n", PCIE));

	ASSERT_EQ(0, administer(BPE_IOC_ATTACH, PCIE));
	EXPECT_REFUSED(&job, EOPNOTSUPP, UNSUPPORTED);
	EXPECT_EQ(NVME_INVALID_OPCODE, job.args.nvme_status);
	EXPECT_TRUE(holds(job.in, job.text, job.len, 0));
	EXPECT_TRUE(doctor_says(TEXT, "bpe detach %s\n", PCIE));

	/* libbpe never picks a base-only device by itself. */
	job.args.flags = 0;
	EXPECT_TRUE(falls_back(&job, BPE_REASON_NONE));
	EXPECT_EQ(0, administer(BPE_IOC_DETACH, PCIE));
	EXPECT_TRUE(falls_back(&job, BPE_REASON_NOT_ATTACHED));
}

TEST(two_namespaces)
{
	struct job job, other;

	BEGIN(&job, PCIE);
	mount_new_ext4(PCIE, "", "");
	ASSERT_EQ(0, administer(BPE_IOC_ATTACH, PCIE));
	move_output(&job, MNT "/ids");
	EXPECT_TRUE(is_refused(&job, EXDEV, BPE_REASON_CROSS_DEVICE));
	job_init(&other, KIB, 1);
	move_input(&other, TEXT);
	EXPECT_TRUE(is_refused(&other, EXDEV, BPE_REASON_CROSS_DEVICE));
	prompt_of_files(&other, (int[]){ job.in, other.in }, 2, 2, 100, 1);
	EXPECT_REFUSED(&other, EXDEV, CROSS_DEVICE);
	EXPECT_EQ(0, administer(BPE_IOC_DETACH, PCIE));
}

static void replug(const char *dev)
{
	must(!shell(NULL, 0, "read -r address </sys/block/%s/device/address\n"
		    "echo $address >/sys/bus/pci/drivers/nvme/unbind\n"
		    "test ! -b %s\n"
		    "echo $address >/sys/bus/pci/drivers/nvme/bind", basename(dev), dev));
	/* The harness ends a test that waits too long. */
	for (int fd; (fd = open(dev, O_RDONLY | O_CLOEXEC)) < 0 || close(fd);)
		usleep(10000);
}

TEST(attachment_lapses_with_the_disk)
{
	struct stat before, after;
	struct job job;

	BEGIN(&job, PCIE);
	ASSERT_EQ(0, administer(BPE_IOC_ATTACH, PCIE));
	must(!stat(PCIE, &before));
	replug(PCIE);
	must(!stat(PCIE, &after));
	ASSERT_EQ(before.st_rdev, after.st_rdev);

	start_on_pcie(&job);
	EXPECT_TRUE(is_refused(&job, ENXIO, BPE_REASON_NOT_ATTACHED));
	EXPECT_EQ(BPE_REASON_NOT_ATTACHED, administer(BPE_IOC_DETACH, PCIE));
	EXPECT_EQ(0, administer(BPE_IOC_ATTACH, PCIE));
	EXPECT_EQ(0, query(job.in).reason);
	EXPECT_EQ(0, administer(BPE_IOC_DETACH, PCIE));
}

/* What must work */

TEST(two_partitions)
{
	struct job job, other;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	move_input(&job, TEXT);
	EXPECT_TRUE(is_offloaded(&job));
	job_init(&other, TEXT_LEN, 1);
	move_output(&other, MNT "/ids");
	EXPECT_TRUE(is_offloaded(&other));
	prompt_of_files(&other, (int[]){ job.in, other.in }, 2, 8, 2 * KIB, 1);
	EXPECT_TRUE(is_offloaded(&other));
}

static bool works_on_ext4(struct job *job, const char *mkfs_options)
{
	bool right;

	mount_new_ext4(SPARE, mkfs_options, "");
	move_input(job, TEXT);
	move_output(job, MNT "/ids");
	job->args.out_offset = 1031;
	right = is_offloaded(job) && is_filled(job->out, 0xa5, job->args.out_offset, 0) &&
		holds(job->in, job->text, job->len, 0) && gives_prompts(job);
	unmount(job);
	return right && !shell(NULL, 0, "exec e2fsck -fn %s 2>&1", SPARE);
}

TEST(ext4_with_small_blocks)
{
	struct job job;
	int block_size;

	BEGIN(&job, SPARE);
	ASSERT_EQ(0, ioctl(open_path(test_dev(), O_RDONLY), BLKSSZGET, &block_size));
	if (block_size > 1024)
		SKIP(return, "the namespace's blocks are larger than 1 KiB");
	EXPECT_TRUE(works_on_ext4(&job, "-b 1024"));
}

TEST(ext4_with_bigalloc)
{
	struct job job;

	BEGIN(&job, SPARE);
	EXPECT_TRUE(works_on_ext4(&job, "-O bigalloc -C 65536"));
}

/* The text is long enough to need an indirect block. */
TEST(ext4_without_extents)
{
	struct job job;

	BEGIN(&job, SPARE);
	EXPECT_TRUE(works_on_ext4(&job, "-O ^extent,^64bit"));
}

#ifdef __x86_64__
TEST(caller_of_32_bits)
{
	struct bpe_attach attach;
	uint64_t answer[4] = {};
	struct job job;
	int id;

	BEGIN(&job, SPARE);
	job.len = CALLER32_LEN;
	job.args.out_offset = CALLER32_OFFSET;
	put(job.in, job.text, job.len, CALLER32_OFFSET);

	attach = attach_args(open_path(test_dev(), O_RDONLY));
	id = new_file_in(ROOT);
	put(id, attach.id, sizeof(attach.id), 0);
	put(id, job.text, 1, sizeof(attach.id));
	must(dup2(id, STDIN_FILENO) >= 0 && dup2(bpe_fd(), CALLER32_BPE) >= 0 &&
	     dup2(attach.fd, CALLER32_NAMESPACE) >= 0 && dup2(job.in, CALLER32_IN) >= 0 &&
	     dup2(job.out, CALLER32_OUT) >= 0 && dup2(new_file_in(ROOT), CALLER32_IDS) >= 0);

	EXPECT_EQ(0, shell((char *)answer, sizeof(answer),
			   "exec \"$BPE_BUILD/selftests/storage/caller32\""));
	job.args.nr_tokens = answer[0];
	job.args.out_bytes = answer[1];
	EXPECT_TRUE(job_is_right(&job));
	EXPECT_EQ(query(job.in).max_request, answer[2]);

	job.out = CALLER32_IDS;
	job.args.flags = BPE_F_NO_HEADER;
	job.args.out_offset = 0;
	job.args.out_bytes -= BPE_NVME_HEADER_SIZE;
	EXPECT_TRUE(job_is_right(&job));
	/* Attach again, in case caller32 failed while the namespace was detached. */
	must(!ioctl(bpe_fd(), BPE_IOC_ATTACH, &attach));
}

static bool is_running(pid_t child)
{
	siginfo_t info = {};

	return !waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) && !info.si_pid;
}

/* With a limit of 0, every request is refused until the limit is restored. */
TEST(too_many_in_flight)
{
	int limit, status;
	uint64_t refusals;
	struct job job;
	char old[16];
	ssize_t len;
	pid_t child;

	BEGIN(&job, SPARE);
	limit = open_path("/sys/module/bpe/parameters/max_per_user", O_RDWR);
	len = read(limit, old, sizeof(old));
	put(limit, "0", 1, 0);
	EXPECT_TRUE(is_refused(&job, EAGAIN, BPE_REASON_TOO_MANY));
	EXPECT_TRUE(falls_back(&job, BPE_REASON_TOO_MANY));

	refusals = module_counter("errors/TOO_MANY");
	child = fork();
	must(child >= 0);
	if (!child)
		_exit(!library_gives(&job, BPE_BACKEND_DEVICE, BPE_BACKEND_DEVICE, 0));
	while (module_counter("errors/TOO_MANY") < refusals + 3 && is_running(child))
		usleep(10000);
	put(limit, old, len, 0);
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}
#endif

TEST_HARNESS_MAIN
