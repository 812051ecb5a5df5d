/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's kselftest harness, fitted to our headers and warnings. */
#ifndef GPUTRACE_TESTS_HARNESS_H
#define GPUTRACE_TESTS_HARNESS_H

/* First, because the harness defines some of the same macros. */
#include "lib/run.h"

#include <kselftest_harness.h>

/* A fixture's set-up and teardown are global functions. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* A sanitizer's shadow and quarantine would count as the product's. */
#ifdef HAS_SANITIZER
#define EXPECT_MEMORY_LE(used, limit) ((void)(used), (void)(limit))
#else
#define EXPECT_MEMORY_LE(used, limit) EXPECT_LE(used, limit)
#endif

#endif
