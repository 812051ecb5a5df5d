// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Linked into every program of the sanitized build, so that the product need know nothing of it. */
#include <sanitizer/asan_interface.h>
#include <sys/resource.h>

const char *__ubsan_default_options(void);
__typeof__(setrlimit) __wrap_setrlimit, __real_setrlimit;

/*
 * A library may ask for absurd amounts on an input's word, and cope with the refusal. The limit on
 * resident memory stands in for those that are ignored below.
 */
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:max_allocation_size_mb=1024:hard_rss_limit_mb=4096";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}

/* The sanitizer's shadow, of terabytes, is past any limit on memory already. */
int __wrap_setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
	if (resource == RLIMIT_DATA || resource == RLIMIT_AS)
		return 0;
	return __real_setrlimit(resource, limit);
}
