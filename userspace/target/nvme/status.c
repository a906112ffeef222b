// SPDX-License-Identifier: MIT
/* Every layer fails with an errno.  This is the one place that turns one into an NVMe status. */
#include <errno.h>

#include "nvme.h"

#define COMMAND_SPECIFIC(code)	(NVME_SCT_CMD_SPECIFIC << 8 | (code))
#define MEDIA(code)		(NVME_SCT_MEDIA << 8 | (code))

static const struct {
	int err;
	uint16_t status;
} final_errors[] = {
	{ EOPNOTSUPP,		NVME_SC_INVALID_OPCODE },
	{ EINVAL,		NVME_SC_INVALID_FIELD },
	{ ENXIO,		NVME_SC_INVALID_NS },
	{ EPROTO,		NVME_SC_CMD_SEQ_ERROR },
	{ EBADMSG,		NVME_SC_SGL_INVALID_DATA },
	{ EPROTOTYPE,		NVME_SC_SGL_INVALID_TYPE },
	{ EROFS,		NVME_SC_NS_WRITE_PROTECTED },
	{ ERANGE,		NVME_SC_LBA_RANGE },
	{ ENOSPC,		NVME_SC_CAP_EXCEEDED },
	{ EMLINK,		COMMAND_SPECIFIC(NVME_SC_ASYNC_LIMIT) },
	{ ENOENT,		COMMAND_SPECIFIC(NVME_SC_INVALID_LOG_PAGE) },
	{ EPERM,		COMMAND_SPECIFIC(NVME_SC_FEATURE_NOT_SAVEABLE) },
	{ EPROTONOSUPPORT,	COMMAND_SPECIFIC(NVME_SC_CONNECT_FORMAT) },
	{ EUSERS,		COMMAND_SPECIFIC(NVME_SC_CONNECT_CTRL_BUSY) },
	{ ECONNREFUSED,		COMMAND_SPECIFIC(NVME_SC_CONNECT_INVALID_PARAM) },
	{ EACCES,		COMMAND_SPECIFIC(NVME_SC_AUTH_REQUIRED) },
	{ EIO,			MEDIA(NVME_SC_WRITE_FAULT) },
	{ ENODATA,		MEDIA(NVME_SC_READ_ERROR) },
	{ EMSGSIZE,		BPE_NVME_SC_TOO_SMALL },
	{ ENOKEY,		BPE_NVME_SC_NO_VOCAB },
	{ ETIME,		BPE_NVME_SC_DEADLINE },
	{ E2BIG,		BPE_NVME_SC_NO_CUT },
	{ EOVERFLOW,		BPE_NVME_SC_ID_TOO_WIDE },
	{ ENOMSG,		BPE_NVME_SC_BAD_RECORD },
	{ EILSEQ,		BPE_NVME_SC_BAD_BYTE },
	{ ENOBUFS,		BPE_NVME_SC_REPORT_TOO_SMALL },
	{ EBADR,		BPE_NVME_SC_NO_HANDLE },
	{ EUCLEAN,		BPE_NVME_SC_BAD_FILE },
	{ ECHILD,		BPE_NVME_SC_DECODER_FAILED },
	{ EBUSY,		BPE_NVME_SC_BUSY },
};

/* @err is 0 or negative.  The host may retry only what is not in the table. */
uint16_t errno_to_status(int err)
{
	if (!err)
		return NVME_SC_SUCCESS;
	for (size_t i = 0; i < ARRAY_SIZE(final_errors); i++)
		if (final_errors[i].err == -err)
			return final_errors[i].status | NVME_SC_DNR;
	if (err == -EHOSTUNREACH)
		return NVME_SCT_PATH << 8 | NVME_SC_ANA_INACCESSIBLE;
	return err == -ECANCELED ? NVME_SC_ABORT_QUEUE : NVME_SC_INTERNAL;
}
