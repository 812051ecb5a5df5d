// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The product's buffers of a megabyte or more are hardly touched by a small input, but the
 * sanitizer's marking of them would take most of the time. Here they end at a page that faults.
 */
#include <glib.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "types.h"

#define SLOTS	   32
#define SLOT_BYTES (32 * MiB)
#define ALIGNMENT  16

typeof(g_malloc) __wrap_g_malloc, __real_g_malloc, __wrap_g_malloc0, __real_g_malloc0;
typeof(g_free) __wrap_g_free, __real_g_free;

static u8 *slots;
static atomic_bool taken[SLOTS];

static void *reserve(void *address, size_t size)
{
	void *area = mmap(address, size, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	g_assert_true(area != MAP_FAILED);
	return area;
}

__attribute__((constructor)) static void reserve_slots(void)
{
	slots = reserve(NULL, SLOTS * SLOT_BYTES);
}

static void *take_slot(size_t size)
{
	size_t whole = (size + PAGE_BYTES - 1) & -PAGE_BYTES;
	u32 slot = 0;

	if (size < MiB || size > SLOT_BYTES - PAGE_BYTES)
		return NULL;
	/* Only a leak could take them all. */
	while (atomic_exchange(&taken[slot], true))
		g_assert_true(++slot < SLOTS);
	g_assert_false(mprotect(slots + slot * SLOT_BYTES, whole, PROT_READ | PROT_WRITE));
	return slots + slot * SLOT_BYTES + ((whole - size) & -ALIGNMENT);
}

void *__wrap_g_malloc(size_t size)
{
	return take_slot(size) ?: __real_g_malloc(size);
}

void *__wrap_g_malloc0(size_t size)
{
	return take_slot(size) ?: __real_g_malloc0(size);
}

void __wrap_g_free(void *block)
{
	size_t slot = ((size_t)block - (size_t)slots) / SLOT_BYTES;

	if (slot >= SLOTS)
		return __real_g_free(block);
	reserve(slots + slot * SLOT_BYTES, SLOT_BYTES);
	g_assert_true(atomic_exchange(&taken[slot], false));
}
