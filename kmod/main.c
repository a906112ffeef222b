// SPDX-License-Identifier: GPL-2.0
/* /dev/bpe: the character device, and the copying of ioctl arguments. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "internal.h"

union bpe_args {
	struct bpe_tokenize	tokenize;
	struct bpe_attach	attach;
	struct bpe_query	query;
	struct bpe_queue_setup	setup;
	struct bpe_batch	batch;
	struct bpe_cancel	cancel;
	struct bpe_decode_file	decode;
	struct bpe_unfence	unfence;
	struct bpe_attach_paths	paths;
};

/* The size of each ioctl's argument in this version, and in its first release. */
static const struct {
	u16 size;
	u16 min_size;
} bpe_ioctls[] = {
	[_IOC_NR(BPE_IOC_TOKENIZE)]	= { sizeof(struct bpe_tokenize), 104 },
	[_IOC_NR(BPE_IOC_ATTACH)]	= { sizeof(struct bpe_attach), 144 },
	[_IOC_NR(BPE_IOC_DETACH)]	= { sizeof(struct bpe_attach), 144 },
	[_IOC_NR(BPE_IOC_QUERY)]	= { sizeof(struct bpe_query), 32 },
	[_IOC_NR(BPE_IOC_QUEUE_SETUP)]	= { sizeof(struct bpe_queue_setup), 16 },
	[_IOC_NR(BPE_IOC_SUBMIT)]	= { sizeof(struct bpe_batch), 32 },
	[_IOC_NR(BPE_IOC_COLLECT)]	= { sizeof(struct bpe_batch), 32 },
	[_IOC_NR(BPE_IOC_CANCEL)]	= { sizeof(struct bpe_cancel), 24 },
	[_IOC_NR(BPE_IOC_DECODE)]	= { sizeof(struct bpe_decode_file), 352 },
	[_IOC_NR(BPE_IOC_UNFENCE)]	= { sizeof(struct bpe_unfence), 16 },
	[_IOC_NR(BPE_IOC_ATTACH_PATHS)]	= { sizeof(struct bpe_attach_paths), 296 },
};

static int bpe_dispatch(struct file *file, unsigned int nr, union bpe_args *args)
{
	enum bpe_reason why = BPE_REASON_NONE;
	u32 *reason;
	int err;

	switch (nr) {
	case _IOC_NR(BPE_IOC_TOKENIZE):
		err = bpe_tokenize(&args->tokenize, &why);
		reason = &args->tokenize.reason;
		break;
	case _IOC_NR(BPE_IOC_ATTACH):
		err = bpe_ns_attach(&(struct bpe_attach_paths){ .args = args->attach }, &why);
		reason = &args->attach.reason;
		break;
	case _IOC_NR(BPE_IOC_DETACH):
		err = bpe_ns_detach(&args->attach, &why);
		reason = &args->attach.reason;
		break;
	case _IOC_NR(BPE_IOC_QUERY):
		err = bpe_query(&args->query, &why);
		reason = &args->query.reason;
		break;
	case _IOC_NR(BPE_IOC_QUEUE_SETUP):
		err = bpe_queue_setup(file, &args->setup, &why);
		reason = &args->setup.reason;
		break;
	case _IOC_NR(BPE_IOC_SUBMIT):
		err = bpe_queue_submit(file, &args->batch, &why);
		reason = &args->batch.reason;
		break;
	case _IOC_NR(BPE_IOC_COLLECT):
		err = bpe_queue_collect(file, &args->batch, &why);
		reason = &args->batch.reason;
		break;
	case _IOC_NR(BPE_IOC_CANCEL):
		err = bpe_queue_cancel(file, &args->cancel, &why);
		reason = &args->cancel.reason;
		break;
	case _IOC_NR(BPE_IOC_DECODE):
		err = bpe_decode(file, &args->decode, &why);
		reason = &args->decode.args.reason;
		break;
	case _IOC_NR(BPE_IOC_UNFENCE):
		err = bpe_unfence(&args->unfence, &why);
		reason = &args->unfence.reason;
		break;
	case _IOC_NR(BPE_IOC_ATTACH_PATHS):
		err = bpe_ns_attach(&args->paths, &why);
		reason = &args->paths.args.reason;
		break;
	default:
		return -ENOTTY;
	}

	*reason = bpe_user_reason(err, why);
	return err;
}

static long bpe_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *uarg = (void __user *)arg;
	size_t size, usize = _IOC_SIZE(cmd);
	unsigned int nr = _IOC_NR(cmd);
	union bpe_args args;
	int err;

	if (_IOC_TYPE(cmd) != BPE_IOC_MAGIC || _IOC_DIR(cmd) != (_IOC_READ | _IOC_WRITE) ||
	    nr >= ARRAY_SIZE(bpe_ioctls))
		return -ENOTTY;
	nr = array_index_nospec(nr, ARRAY_SIZE(bpe_ioctls));
	if (usize < bpe_ioctls[nr].min_size)
		return -EINVAL;

	size = min_t(size_t, bpe_ioctls[nr].size, sizeof(args));
	err = copy_struct_from_user(&args, size, uarg, usize);
	if (err)
		return err;

	err = bpe_dispatch(file, nr, &args);

	return copy_to_user(uarg, &args, min(size, usize)) ? -EFAULT : err;
}

static const struct file_operations bpe_fops = {
	.owner		= THIS_MODULE,
	.open		= bpe_queue_open,
	.release	= bpe_queue_close,
	.poll		= bpe_queue_poll,
	.unlocked_ioctl	= bpe_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice bpe_misc = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "bpe",
	.fops	= &bpe_fops,
	.groups	= bpe_stats_groups,
	.mode	= 0660,
};

static int __init bpe_init(void)
{
	int err;

	err = bpe_hold_init();
	if (err)
		return err;
	err = bpe_stream_init();
	if (err)
		goto exit_hold;
	err = bpe_admit_init();
	if (err)
		goto exit_stream;
	err = misc_register(&bpe_misc);
	if (err)
		goto exit_admit;
	return 0;

exit_admit:
	bpe_admit_exit();
exit_stream:
	bpe_stream_exit();
exit_hold:
	bpe_hold_exit();
	return err;
}
module_init(bpe_init);

static void __exit bpe_exit(void)
{
	misc_deregister(&bpe_misc);
	bpe_admit_exit();
	bpe_stream_exit();
	bpe_hold_exit();
	bpe_ns_exit();
	bpe_iomap_exit();
}
module_exit(bpe_exit);

MODULE_DESCRIPTION("Tokenize files on the NVMe device that holds them");
MODULE_LICENSE("GPL");
