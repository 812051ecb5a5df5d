// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdlib.h>

#include "capture/driver.h"
#include "capture/driver_jobs.h"
#include "capture/driver_storms.h"
#include "capture/mishaps.h"
#include "capture/pasids.h"
#include "capture/ring.h"
#include "trace/snapshot.h"

#define RESTORES_MAX 4096

/* TTM's numbers. Preemptible memory is GTT that KFD uses. */
enum {
	TTM_SYSTEM,
	TTM_GTT,
	TTM_VRAM,
	TTM_PREEMPTIBLE = 6
};
#define TTM_NONE 0xffffffff

void driver_start(struct decoder *decoder, char **queue_types)
{
	struct driver *driver = g_new(struct driver, 1);

	if (decoder->driver) {
		driver_advance(decoder->driver, ~0ULL);
		driver_free(decoder->driver);
	}
	*driver = (struct driver){
		.decoder = decoder,
		.queue_types = queue_types,
		.pasids = g_hash_table_new(NULL, NULL),
		.restores = g_hash_table_new(NULL, NULL),
		.jobs = jobs_new(),
		.storms = storms_new(),
	};
	driver_find_pasids(driver);
	decoder->driver = driver;
}

void driver_find_pasids(struct driver *driver)
{
	g_hash_table_remove_all(driver->pasids);
	pasids_find(driver->decoder, driver->pasids);
}

void driver_free(struct driver *driver)
{
	g_strfreev(driver->queue_types);
	g_hash_table_unref(driver->pasids);
	g_hash_table_unref(driver->restores);
	jobs_free(driver->jobs);
	storms_free(driver->storms);
	g_free(driver);
}

u32 driver_tgid_of(struct decoder *decoder, u32 pid)
{
	struct process *match = NULL;

	for (GList *link = decoder->gpu_processes.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->identity.event.tgid == pid)
			return pid;
		if (process->identity.namespace_pid != pid)
			continue;
		if (match)
			return UNKNOWN_TGID;
		match = process;
	}
	return match ? match->identity.event.tgid : pid;
}

u32 driver_gpu_of(struct driver *driver, const struct hook_event *seen)
{
	const struct topology *topology = &driver->decoder->topology;

	if (seen->values[VALUE_GPU])
		return seen->values[VALUE_GPU];
	if (*seen->pci)
		return topology_gpu_at(topology, seen->pci);
	return topology->count == 1 ? topology->gpus[0].id : 0;
}

struct owner driver_owner(struct driver *driver, u32 tgid)
{
	return (struct owner){ tgid,
			       g_hash_table_lookup(driver->decoder->processes, as_key(tgid)) };
}

struct owner driver_caller(struct driver *driver, const struct hook_event *seen)
{
	return driver_owner(driver, seen->values[VALUE_CALLER_MM] ? seen->event.tgid : 0);
}

struct owner driver_pasid_owner(struct driver *driver, const struct hook_event *seen)
{
	u64 pasid = seen->values[VALUE_PASID];
	u32 tgid = seen->values[VALUE_TGID] ?:
			   GPOINTER_TO_UINT(g_hash_table_lookup(driver->pasids, as_key(pasid)));

	return driver_owner(driver, tgid || !pasid ? tgid : UNKNOWN_TGID);
}

bool driver_concerns(struct driver *driver, struct owner owner)
{
	return owner.process || !owner.tgid || driver->decoder->whole_node;
}

u32 driver_announce(struct owner owner)
{
	if (!owner.process)
		return 0;
	process_announce(owner.process, owner.process->coverage != COVERED);
	return owner.process->id;
}

void driver_write(struct driver *driver, u64 time, const struct record_driver *done)
{
	emit(driver->decoder, &(struct record){ RECORD_DRIVER, time, .driver = *done });
	driver->decoder->totals.driver_events += !!done->process;
}

void driver_raise(struct driver *driver, const struct record_alarm *alarm)
{
	emit(driver->decoder, &(struct record){ RECORD_ALARM, alarm->seen_ns, .alarm = *alarm });
	driver->decoder->totals.driver_events += !!alarm->process;
}

static u32 domain_of(u32 placement)
{
	switch (placement) {
	case TTM_SYSTEM:
		return DOMAIN_SYSTEM;
	case TTM_GTT:
	case TTM_PREEMPTIBLE:
		return DOMAIN_GTT;
	case TTM_VRAM:
		return DOMAIN_VRAM;
	default:
		return placement == TTM_NONE ? DOMAIN_NONE : DOMAIN_OTHER;
	}
}

static void set_pages(struct record_driver *done, const u64 *value, u32 action)
{
	done->action = action;
	done->trigger = value[VALUE_CHOICE];
	done->address = value[VALUE_FIRST] * GPU_PAGE_BYTES;
	/* An unmap gives its last page, and a migration the one after. */
	done->bytes = (value[VALUE_SECOND] - value[VALUE_FIRST] + (action == DRIVER_UNMAPPED)) *
		      GPU_PAGE_BYTES;
	done->from = value[VALUE_FROM];
	done->to = value[VALUE_TO];
}

static struct record_driver describe_routine(struct driver *driver, const struct hook_event *seen)
{
	const u64 *value = seen->values;
	struct record_driver done = { .gpu = driver_gpu_of(driver, seen),
				      .error = abs((int)value[VALUE_ERROR]) };

	switch (seen->event.detail) {
	case SIGHT_MOVE:
		done.action = DRIVER_MOVE;
		done.from = domain_of(value[VALUE_FROM]);
		done.to = domain_of(value[VALUE_TO]);
		done.bytes = value[VALUE_BYTES];
		break;
	case SIGHT_QUEUE_CREATED:
		done.action = DRIVER_QUEUE_CREATED;
		done.address = value[VALUE_FIRST];
		done.bytes = value[VALUE_BYTES];
		if (value[VALUE_CHOICE] < g_strv_length(driver->queue_types))
			done.name = driver->queue_types[value[VALUE_CHOICE]];
		break;
	case SIGHT_QUEUE_DESTROYED:
		done.action = DRIVER_QUEUE_DESTROYED;
		done.sequence = value[VALUE_SEQUENCE];
		break;
	case SIGHT_EVICTED:
		done.action = DRIVER_EVICTED;
		done.trigger = value[VALUE_CHOICE];
		break;
	case SIGHT_RESTORED:
		done.action = DRIVER_RESTORED;
		break;
	case SIGHT_RESTORE_RETURNED:
	case SIGHT_RESTORE_PUT_OFF:
		done.action = DRIVER_RESTORE_FAILED;
		break;
	case SIGHT_MIGRATION_STARTED:
		set_pages(&done, value, DRIVER_MIGRATION_STARTED);
		break;
	case SIGHT_MIGRATION_ENDED:
		set_pages(&done, value, DRIVER_MIGRATION_ENDED);
		break;
	case SIGHT_UNMAPPED:
		set_pages(&done, value, DRIVER_UNMAPPED);
		break;
	case SIGHT_PAGING_STARTED:
		done.action = DRIVER_PAGING_STARTED;
		done.address = value[VALUE_FIRST] * GPU_PAGE_BYTES;
		done.flags = value[VALUE_CHOICE] ? ACCESS_WRITE : ACCESS_READ;
		break;
	default:
		done.action = DRIVER_PAGING_ENDED;
		done.address = value[VALUE_FIRST] * GPU_PAGE_BYTES;
		done.to = value[VALUE_CHOICE] ? done.gpu : 0;
	}
	return done;
}

static void routine_seen(struct driver *driver, const struct hook_event *seen, struct owner owner)
{
	struct record_driver done = describe_routine(driver, seen);

	if (!driver_concerns(driver, owner))
		return;
	done.process = driver_announce(owner);
	if (owner.process)
		mishaps_note(&owner.process->mishaps, &done, seen->event.time);
	driver_write(driver, seen->event.time, &done);
}

static void restore_returned(struct driver *driver, const struct hook_event *seen)
{
	u32 tgid = GPOINTER_TO_UINT(g_hash_table_lookup(driver->restores, as_key(seen->event.tid)));

	if (g_hash_table_remove(driver->restores, as_key(seen->event.tid)) &&
	    seen->values[VALUE_ERROR])
		routine_seen(driver, seen, driver_owner(driver, tgid));
}

static bool is_in_use(struct driver *driver, u32 gpu)
{
	for (GList *link = driver->decoder->gpu_processes.head; link; link = link->next) {
		g_autoptr(GList) rings = rings_list(link->data);

		for (GList *ring = rings; ring; ring = ring->next)
			if (((struct ring *)ring->data)->place.gpu == gpu)
				return true;
	}
	return false;
}

/* These are recorded whoever caused them, since they can disturb anybody on the GPU. */
static void alarm_seen(struct driver *driver, const struct hook_event *seen, enum alarm_kind kind)
{
	struct record_alarm alarm = { .kind = kind,
				      .gpu = driver_gpu_of(driver, seen),
				      .pasid = seen->values[VALUE_PASID],
				      .seen_ns = seen->event.time };
	struct owner owner = { 0 };

	if (kind == ALARM_TIMEOUT) {
		owner = jobs_owner(driver, seen);
		alarm.unit = seen->name;
	} else if (kind == ALARM_POISON) {
		owner = driver_pasid_owner(driver, seen);
	} else if (kind == ALARM_QUEUE_RESET && !is_in_use(driver, alarm.gpu)) {
		owner.tgid = UNKNOWN_TGID;
	}
	alarm.flags = driver_concerns(driver, owner) ? 0 : ALARM_BYSTANDER;
	alarm.process = driver_announce(owner);
	if (owner.process) {
		alarm.pid = owner.process->identity.pid;
		alarm.name = owner.process->identity.name;
	}
	/* A fault that led to it comes first. */
	storms_advance(driver, ~0ULL);
	driver_raise(driver, &alarm);
}

void driver_seen(struct driver *driver, const struct hook_event *seen)
{
	const u64 *value = seen->values;

	switch (seen->event.detail) {
	case SIGHT_INTERRUPT:
		return storms_interrupt_seen(driver, seen);
	case SIGHT_FAULT_STATUS:
		return storms_status_seen(driver, seen);
	case SIGHT_FAULTING_GPU:
		return storms_gpu_seen(driver, seen);
	case SIGHT_PASID_TAKEN:
		g_hash_table_insert(driver->pasids, as_key(value[VALUE_PASID]),
				    as_key(driver_caller(driver, seen).tgid));
		return;
	case SIGHT_PASID_FREED:
		g_hash_table_remove(driver->pasids, as_key(value[VALUE_PASID]));
		return storms_forget(driver, value[VALUE_PASID]);
	case SIGHT_JOB_QUEUED:
	case SIGHT_JOB_RUNNING:
	case SIGHT_JOB_DONE:
		return jobs_seen(driver, seen);
	case SIGHT_COPY:
		return jobs_copy_seen(driver, seen);
	case SIGHT_MOVE:
		return routine_seen(driver, seen, driver_caller(driver, seen));
	case SIGHT_RESTORE_CALLED:
		if (g_hash_table_size(driver->restores) >= RESTORES_MAX)
			g_hash_table_remove_all(driver->restores);
		g_hash_table_insert(driver->restores, as_key(seen->event.tid),
				    as_key(value[VALUE_TGID]));
		return;
	case SIGHT_RESTORE_RETURNED:
		return restore_returned(driver, seen);
	case SIGHT_TIMEOUT:
		return alarm_seen(driver, seen, ALARM_TIMEOUT);
	case SIGHT_RECOVERY:
		return alarm_seen(driver, seen, ALARM_RECOVERY);
	case SIGHT_RESET:
		/* All that SMI says of hardware errors */
		if (!value[VALUE_CHOICE] && g_str_has_prefix(seen->name, "RAS"))
			alarm_seen(driver, seen, ALARM_ECC);
		return alarm_seen(driver, seen,
				  value[VALUE_CHOICE] ? ALARM_RESET_ENDED : ALARM_RESET_STARTED);
	case SIGHT_QUEUE_RESET:
		return alarm_seen(driver, seen, ALARM_QUEUE_RESET);
	case SIGHT_ECC:
	case SIGHT_FATAL_ERROR:
		return alarm_seen(driver, seen, ALARM_ECC);
	case SIGHT_POISON:
		return alarm_seen(driver, seen, ALARM_POISON);
	default:
		routine_seen(driver, seen, driver_owner(driver, value[VALUE_TGID] ?: UNKNOWN_TGID));
	}
}

void driver_advance(struct driver *driver, u64 now)
{
	jobs_advance(driver, now);
	storms_advance(driver, now);
}
