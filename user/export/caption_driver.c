// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The captions of what the driver did. */
#include <stdio.h>

#include "export/caption_parts.h"

static void annotate_access(struct caption *caption, u32 flags)
{
	char *text = caption->texts[1];

	*text = '\0';
	for (u32 flag = ACCESS_READ; flag <= ACCESS_EXECUTE; flag <<= 1) {
		if (!(flags & flag))
			continue;
		g_strlcat(text, *text ? ", " : "", sizeof(caption->texts[1]));
		g_strlcat(text, access_flag_name(flag), sizeof(caption->texts[1]));
	}
	annotate_text(caption, KEY_ACCESS, text);
}

static const char *name_end(char name[GPU_NAME_MAX], const struct migration_end *end)
{
	if (!end->is_gpu)
		return "system";
	name_gpu(name, end->gpu);
	return name;
}

static const char *missing_edges(const struct activity *activity)
{
	if (activity->start)
		return activity->end ? NULL : NOTE_NO_END;
	return activity->end ? NOTE_NO_START : "its start and end are not in the trace";
}

/* The id is FNV-1a of the GPU and the name, which is wide enough that nobody need keep names. */
static void place_under_gpu(struct caption *caption, u32 pid, int gpu, const char *prefix,
			    const char *name)
{
	const u64 prime = 0x100000001b3ULL;
	u64 hash = (0xcbf29ce484222325ULL ^ (u32)gpu) * prime;

	for (const char *at = name; *at; at++)
		hash = (hash ^ (u8)*at) * prime;
	caption->place = (struct place){ .kind = PLACE_DRIVER,
					 .pid = pid,
					 .id = hash,
					 .gpu = gpu,
					 .prefix = prefix,
					 .name = name };
}

static void caption_job(struct caption *caption, const struct event *event)
{
	const struct record_driver *job = event->activity->driver;

	snprintf(caption->texts[0], sizeof(caption->texts[0]), "%s%s",
		 *job->name ? "ring " : "unknown ring", job->name);
	/* All processes share a ring. */
	place_under_gpu(caption, 0, event->gpu, "", caption->texts[0]);
	caption->title = "Job";
	annotate_nonzero(caption, KEY_PID, event->pid);
	annotate_nonzero(caption, KEY_CONTEXT, job->context);
	if (job->context)
		annotate_number(caption, KEY_SEQNO, job->sequence);
}

static void caption_move(struct caption *caption, const struct event *event)
{
	const struct record_driver *move = event->activity->driver;

	annotate_number(caption, KEY_BYTES, move->bytes);
	if (move->action == DRIVER_COPY) {
		place_under_gpu(caption, event->pid, event->gpu, "Channel: ", "driver copies");
		caption->title = "Driver copy";
		annotate_address(caption, KEY_SRC, move->address);
		annotate_address(caption, KEY_DST, move->target);
		return;
	}
	place_under_gpu(caption, event->pid, event->gpu, "Channel: ", "driver moves");
	caption_instant(caption, event->activity->start);
	snprintf(caption->texts[0], sizeof(caption->texts[0]), "Move: %s to %s",
		 domain_name(move->from) ?: "none", domain_name(move->to) ?: "none");
	caption->title = caption->texts[0];
	annotate_text(caption, KEY_FROM, domain_name(move->from));
	annotate_text(caption, KEY_TO, domain_name(move->to));
}

static void caption_eviction(struct caption *caption, const struct event *event)
{
	place_under_gpu(caption, event->pid, event->gpu, "", "evicted");
	snprintf(caption->texts[0], sizeof(caption->texts[0]), "EVICTED (%s)%s",
		 trigger_name(event->activity->driver) ?: "unknown trigger",
		 event->activity->restore_failed ? ", restore failed" : "");
	caption->title = caption->texts[0];
}

static void caption_migration(struct caption *caption, const struct event *event)
{
	const struct activity *activity = event->activity;

	place_under_gpu(caption, event->pid, event->gpu, "", "migrations");
	caption->title = "Migration";
	annotate_address(caption, KEY_ADDRESS, activity->driver->address);
	annotate_number(caption, KEY_BYTES, activity->driver->bytes);
	annotate_text(caption, KEY_FROM, name_end(caption->texts[0], &activity->from));
	annotate_text(caption, KEY_TO, name_end(caption->texts[1], &activity->to));
	annotate_nonzero(caption, KEY_ERROR, activity->driver->error);
}

static void caption_paging(struct caption *caption, const struct event *event)
{
	const struct record_driver *driver = event->activity->driver;

	place_under_gpu(caption, event->pid, event->gpu, "", "paging");
	caption->title = "Page fault";
	annotate_address(caption, KEY_ADDRESS, driver->address);
	annotate_access(caption, driver->flags);
	if (event->activity->end)
		annotate_number(caption, KEY_MIGRATED, !!driver->to);
}

/*
 * What lacks an edge is 1 ns long. But an eviction or a reset is a state, which holds until
 * something ends it.
 */
static void caption_activity(struct caption *caption, const struct event *event)
{
	const struct activity *activity = event->activity;
	bool lasts = event->type == EVENT_EVICTION || event->type == EVENT_RESET;
	u64 end = activity->end ?: lasts && activity->start ? activity->horizon : 0;

	caption->is_instant = false;
	caption->start = activity->start ?: activity->end ?: activity->first_seen;
	caption->end = MAX(end, caption->start + 1);
	annotate_text(caption, KEY_NOTE, missing_edges(activity));
	annotate_text(caption, KEY_TRIGGER, trigger_name(activity->driver));
	annotate_nonzero(caption, KEY_SUBMIT, activity->submit);
	switch (event->type) {
	case EVENT_JOB:
		return caption_job(caption, event);
	case EVENT_MOVE:
		return caption_move(caption, event);
	case EVENT_EVICTION:
		return caption_eviction(caption, event);
	case EVENT_MIGRATION:
		return caption_migration(caption, event);
	case EVENT_PAGING:
		return caption_paging(caption, event);
	default:
		caption->title = "GPU reset";
		return place_under_gpu(caption, event->pid, event->gpu, "", "resets");
	}
}

static void caption_alarm(struct caption *caption, const struct event *event)
{
	static const char *const titles[] = {
		[ALARM_FAULT] = "Fault interrupt",
		[ALARM_MORE_FAULTS] = "More fault interrupts",
		[ALARM_TIMEOUT] = "Ring timeout",
		[ALARM_RECOVERY] = "GPU recovery",
		[ALARM_QUEUE_RESET] = "Queue reset",
		[ALARM_ECC] = "ECC error",
		[ALARM_POISON] = "Poisoned memory used",
	};
	const struct record_alarm *alarm = &event->record->alarm;

	/* A fault goes beside the runtime's view of it. The rest concern the whole GPU. */
	caption->place = place_of_gpu(event->type == EVENT_INTERRUPT ? event->pid : 0, event->gpu);
	caption->title = titles[alarm->kind];
	annotate_nonzero(caption, KEY_PID, event->pid);
	if (event->type == EVENT_ALARM)
		return annotate_text(caption, KEY_RING,
				     alarm->kind == ALARM_TIMEOUT ? alarm->unit : NULL);
	annotate_address(caption, KEY_ADDRESS, alarm->address);
	annotate_access(caption, alarm->flags);
	annotate_nonzero(caption, KEY_PASID, alarm->pasid);
	annotate_text(caption, KEY_HUB, alarm->unit);
	annotate_text(caption, KEY_BLOCK, alarm->block);
	if (alarm->status)
		annotate_address(caption, KEY_STATUS, alarm->status);
	annotate_number(caption, KEY_COUNT, alarm->count);
}

static void caption_action(struct caption *caption, const struct event *event)
{
	static const char *const titles[] = {
		[DRIVER_QUEUE_CREATED] = "Queue created",
		[DRIVER_QUEUE_DESTROYED] = "Queue destroyed",
		[DRIVER_UNMAPPED] = "Unmap",
		[DRIVER_RETRIES] = "Retry faults",
	};
	const struct record_driver *driver = &event->record->driver;

	place_under_gpu(caption, event->pid, event->gpu, "", "driver");
	caption->title = titles[driver->action];
	if (driver->address)
		annotate_address(caption, KEY_ADDRESS, driver->address);
	annotate_nonzero(caption, KEY_BYTES, driver->bytes);
	annotate_nonzero(caption, KEY_COUNT, driver->count);
	annotate_text(caption, KEY_TRIGGER, trigger_name(driver));
	if (driver->action == DRIVER_QUEUE_DESTROYED || driver->sequence)
		annotate_number(caption, KEY_ID, driver->sequence);
	annotate_text(caption, KEY_KIND, driver->name);
}

void caption_driver(struct caption *caption, const struct event *event)
{
	if (!event_has_record(event))
		return caption_activity(caption, event);
	caption_instant(caption, event->record->time);
	if (event->record->type == RECORD_ALARM)
		caption_alarm(caption, event);
	else
		caption_action(caption, event);
}
