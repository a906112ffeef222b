// SPDX-License-Identifier: MIT
// Arrow's errors as exceptions.
#ifndef BPE_ARROW_CHECK_H
#define BPE_ARROW_CHECK_H

#include <arrow/result.h>

namespace bpe {

void check(const arrow::Status &status);

template <typename T> T check(arrow::Result<T> result)
{
	check(result.status());
	return result.MoveValueUnsafe();
}

} // namespace bpe

#endif // BPE_ARROW_CHECK_H
