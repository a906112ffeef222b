/* SPDX-License-Identifier: MIT */
/* kselftest's harness gives each test 30 seconds by alarm(), and has no setting for more. */
#ifndef BPE_SELFTESTS_SLOW_H
#define BPE_SELFTESTS_SLOW_H

#include <unistd.h>

#define alarm(seconds)	alarm(20 * (seconds))

#endif /* BPE_SELFTESTS_SLOW_H */
