// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/driver_storms.h"
#include "capture/interrupt.h"
#include "capture/mishaps.h"
#include "util/table.h"

/* The driver passes some interrupts on to itself through this ring, and so sees them twice. */
#define SOFTWARE_RING 3

#define STORMS_MAX	4096
#define UNMATCHED_MAX	32
#define DRIVER_WAIT_NS	(50 * NSEC_PER_MSEC)
#define RUNTIME_WAIT_NS NSEC_PER_SEC
#define TALLY_PERIOD_NS NSEC_PER_SEC
/* After this long without an interrupt, the next begins another storm. */
#define CALM_NS (10 * NSEC_PER_SEC)

struct storm {
	struct table_key key; /* its PASID, and the GPU as the hook gave it */
	u32 tgid;
	char name[16];
	u64 last_seen;

	struct record_alarm fault; /* whose count is 0 while there have only been retries */
	u64 fault_due;
	u64 count_written;
	bool matched; /* with a line of SMI */

	struct record_driver retries;
	u64 retries_due;
	struct interrupt last_retry;
};

struct storms {
	GHashTable *all;
	/* SMI's word on a fault can be read before the interrupt is. */
	struct hook_event unmatched[UNMATCHED_MAX];
	u32 words;
};

struct storms *storms_new(void)
{
	struct storms *storms = g_new0(struct storms, 1);

	storms->all = table_new(g_free);
	return storms;
}

void storms_free(struct storms *storms)
{
	g_hash_table_unref(storms->all);
	g_free(storms);
}

static u32 version_of(struct driver *driver, u32 gpu)
{
	const struct topology *topology = &driver->decoder->topology;

	for (u32 i = 0; i < topology->count; i++)
		if (topology->gpus[i].id == gpu)
			return topology->gpus[i].gfx_version;
	return 0;
}

/* If its GPU is not known, it is a fault if it would be one on any of them. */
static bool decode(struct driver *driver, const struct hook_event *seen, struct interrupt *fault)
{
	const struct topology *topology = &driver->decoder->topology;
	u32 gpu = driver_gpu_of(driver, seen);
	const u64 *value = seen->values;

	for (u32 i = 0; i < MAX(gpu ? 1 : topology->count, 1); i++)
		if (interrupt_decode(version_of(driver, gpu ?: topology->gpus[i].id),
				     value[VALUE_CLIENT], value[VALUE_SOURCE], value[VALUE_FIRST],
				     fault))
			return true;
	return false;
}

/* NULL if it does not belong in the trace. */
static struct storm *storm_of(struct driver *driver, const struct hook_event *seen)
{
	u32 pasid = seen->values[VALUE_PASID], gpu = driver_gpu_of(driver, seen);
	struct owner owner = driver_pasid_owner(driver, seen);
	GHashTable *all = driver->storms->all;
	struct storm *storm = table_find(all, pasid, gpu);

	if (storm || !driver_concerns(driver, owner))
		return storm;
	if (g_hash_table_size(all) >= STORMS_MAX) {
		decoder_count_lost(driver->decoder, "driver", 1);
		return NULL;
	}
	storm = table_add(all, pasid, gpu, sizeof(*storm));
	storm->tgid = owner.tgid;
	g_strlcpy(storm->name, owner.process ? owner.process->identity.name : seen->name,
		  sizeof(storm->name));
	storm->fault = (struct record_alarm){
		.process = driver_announce(owner),
		.pid = owner.process ? owner.process->identity.pid : 0,
		.gpu = gpu,
		.pasid = pasid,
		.name = storm->name,
	};
	storm->retries = (struct record_driver){ DRIVER_RETRIES, storm->fault.process, .gpu = gpu };
	return storm;
}

static void begin_fault(struct driver *driver, struct storm *storm, const struct interrupt *first,
			u64 time)
{
	struct process *process = driver_owner(driver, storm->tgid).process;

	storm->fault.flags = first->flags;
	storm->fault.address = first->address;
	storm->fault.unit = first->hub;
	storm->fault.seen_ns = time;
	storm->fault_due =
		time + ((process && process->runtime) || !storm->fault.gpu ? RUNTIME_WAIT_NS :
									     DRIVER_WAIT_NS);
	if (process)
		mishaps_explain(process->mishaps, &storm->fault);
}

static bool is_held_back(const struct storm *storm)
{
	return storm->fault.count && !storm->count_written;
}

static bool has_thread(struct driver *driver, u32 tgid, u32 tid)
{
	struct process *process = driver_owner(driver, tgid).process;
	g_autofree char *path =
		process ? g_strdup_printf("/proc/%u/task/%u", process->identity.pid, tid) : NULL;

	return tid == tgid || (path && g_file_test(path, G_FILE_TEST_EXISTS));
}

/* Without BTF an interrupt does not tell its GPU. SMI does, and gives a thread and a name. */
static void match_gpu(struct driver *driver, struct storm *storm, struct hook_event *word)
{
	struct owner owner = driver_owner(driver, word->values[VALUE_TGID]);

	if (!word->event.time || !is_held_back(storm) || storm->matched ||
	    word->event.time + RUNTIME_WAIT_NS < storm->fault.seen_ns)
		return;
	if (storm->tgid != UNKNOWN_TGID && !has_thread(driver, storm->tgid, owner.tgid))
		return;
	storm->fault.gpu = storm->fault.gpu ?: word->values[VALUE_GPU];
	if (storm->tgid == UNKNOWN_TGID) {
		storm->fault.process = driver_announce(owner);
		storm->fault.pid = owner.process ? owner.process->identity.pid : 0;
		g_strlcpy(storm->name, word->name, sizeof(storm->name));
	}
	word->event.time = 0;
	storm->matched = true;
}

void storms_gpu_seen(struct driver *driver, const struct hook_event *seen)
{
	struct hook_event *word =
		&driver->storms->unmatched[driver->storms->words++ % UNMATCHED_MAX];
	GHashTableIter each;
	struct storm *storm;

	*word = *seen;
	g_hash_table_iter_init(&each, driver->storms->all);
	while (g_hash_table_iter_next(&each, NULL, (void **)&storm))
		match_gpu(driver, storm, word);
}

void storms_interrupt_seen(struct driver *driver, const struct hook_event *seen)
{
	struct interrupt interrupt;
	struct storm *storm;

	if (seen->values[VALUE_RING] == SOFTWARE_RING || !decode(driver, seen, &interrupt))
		return;
	storm = storm_of(driver, seen);
	if (!storm)
		return;
	storm->last_seen = seen->event.time;
	if (interrupt.retry) {
		storm->last_retry = interrupt;
		if (storm->retries.count++)
			return;
		storm->retries.address = interrupt.address;
		storm->retries_due = seen->event.time + TALLY_PERIOD_NS;
	} else if (!storm->fault.count++) {
		begin_fault(driver, storm, &interrupt, seen->event.time);
		for (u32 i = 0; i < UNMATCHED_MAX; i++)
			match_gpu(driver, storm,
				  &driver->storms->unmatched[(driver->storms->words + i) %
							     UNMATCHED_MAX]);
	}
}

/* The driver reads the status only for a fault that it could not cure, even one that asked for a
 * retry. */
void storms_status_seen(struct driver *driver, const struct hook_event *seen)
{
	struct storm *storm = storm_of(driver, seen);
	u64 address = seen->values[VALUE_FIRST];
	u32 status = seen->values[VALUE_CHOICE];

	if (!storm)
		return;
	storm->last_seen = seen->event.time;
	if (!storm->fault.count) {
		struct interrupt uncured = storm->last_retry.address == address ?
						   storm->last_retry :
						   (struct interrupt){ .address = address };

		storm->fault.count = 1;
		begin_fault(driver, storm, &uncured, seen->event.time);
	}
	if (storm->fault.status || storm->fault.address != address)
		return;
	storm->fault.status = status;
	storm->fault.block =
		interrupt_block(version_of(driver, storm->fault.gpu), storm->fault.unit, status);
}

static void write_fault(struct driver *driver, struct storm *storm)
{
	storm->fault.kind = storm->count_written ? ALARM_MORE_FAULTS : ALARM_FAULT;
	driver_raise(driver, &storm->fault);
	storm->count_written = storm->fault.count;
	storm->fault_due = storm->last_seen + TALLY_PERIOD_NS;
}

static void write_due(struct driver *driver, struct storm *storm, u64 now)
{
	if (storm->fault.count > storm->count_written && now >= storm->fault_due) {
		/* Otherwise the runtime's word on it counts. */
		driver->decoder->totals.faults += !storm->count_written;
		write_fault(driver, storm);
	}
	if (storm->retries.count && now >= storm->retries_due) {
		driver_write(driver, storm->last_seen, &storm->retries);
		storm->retries.count = 0;
	}
}

void storms_advance(struct driver *driver, u64 now)
{
	GHashTableIter each;
	struct storm *storm;

	g_hash_table_iter_init(&each, driver->storms->all);
	while (g_hash_table_iter_next(&each, NULL, (void **)&storm)) {
		write_due(driver, storm, now);
		if (driver->decoder->drained > storm->last_seen + CALM_NS)
			g_hash_table_iter_remove(&each);
	}
}

void storms_forget(struct driver *driver, u32 pasid)
{
	GHashTableIter each;
	struct storm *storm;

	g_hash_table_iter_init(&each, driver->storms->all);
	while (g_hash_table_iter_next(&each, NULL, (void **)&storm)) {
		if (storm->key.id != pasid)
			continue;
		write_due(driver, storm, ~0ULL);
		g_hash_table_iter_remove(&each);
	}
}

void storms_heard(struct driver *driver, struct process *process, u32 gpu, u64 address, u64 time)
{
	struct record_alarm unseen = { ALARM_FAULT, process->id,	process->identity.pid,
				       gpu,	    .address = address, .seen_ns = time };
	bool was_seen = false;
	GHashTableIter each;
	struct storm *storm;

	g_hash_table_iter_init(&each, driver->storms->all);
	while (g_hash_table_iter_next(&each, NULL, (void **)&storm)) {
		if (storm->fault.process != process->id || !storm->fault.count)
			continue;
		was_seen = true;
		/* The runtime knows the partition, and better than SMI whose fault it was. */
		if (!storm->key.scope ||
		    topology_share_device(&driver->decoder->topology, storm->fault.gpu, gpu))
			storm->fault.gpu = gpu;
		if (is_held_back(storm))
			write_fault(driver, storm);
	}
	if (!was_seen && mishaps_explain(process->mishaps, &unseen))
		driver_raise(driver, &unseen);
}
