// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <sys/wait.h>

#include "diagnose/alarm.h"
#include "diagnose/casebook.h"
#include "diagnose/describe.h"

#define LEDGER_BYTES (16 * MiB)
#define CASES_MAX    1024
/* Of all scenes together: each piece of work has its arguments. */
#define WORK_MAX 32768

struct casebook {
	struct ledger *ledger;
	GPtrArray *scenes; /* that stand */
	u32 count;
	u32 work;
	u64 overflow;
};

struct casebook *casebook_new(void)
{
	struct casebook *casebook = g_new0(struct casebook, 1);

	casebook->ledger = ledger_new((struct ledger_limits){ .memory = LEDGER_BYTES });
	casebook->scenes = g_ptr_array_new_with_free_func((GDestroyNotify)scene_free);
	return casebook;
}

void casebook_free(struct casebook *casebook)
{
	g_ptr_array_unref(casebook->scenes);
	ledger_free(casebook->ledger);
	g_free(casebook);
}

static bool is_stall(const struct scene *scene)
{
	return scene->snapshot.reason != SNAPSHOT_VM_FAULT &&
	       scene->snapshot.reason != SNAPSHOT_QUEUE_ERROR &&
	       scene->snapshot.reason != SCENE_RESET;
}

static bool stands(const struct scene *scene)
{
	return !is_stall(scene) || scene_shows_hang(scene);
}

static bool has_stalled_ring(const struct scene *scene)
{
	for (u32 i = 0; i < scene->rings->len; i++)
		if (((struct scene_ring *)scene->rings->pdata[i])->record.flags & RING_STALLED)
			return true;
	return false;
}

/* A later look at a hang is the same case. Returns its place, or NULL. */
static struct scene **standing_hang(struct casebook *casebook, u32 process)
{
	for (u32 i = 0; i < casebook->scenes->len; i++) {
		struct scene *scene = casebook->scenes->pdata[i];

		if (scene->snapshot.process == process && is_stall(scene))
			return (struct scene **)&casebook->scenes->pdata[i];
	}
	return NULL;
}

static void drop_scene(struct casebook *casebook, u32 index)
{
	casebook->work -= ((struct scene *)casebook->scenes->pdata[index])->work->len;
	g_ptr_array_remove_index(casebook->scenes, index);
}

/* The driver's word on a fault comes first, and makes a case until the runtime's replaces it. */
static void consult_driver(struct casebook *casebook, struct scene *scene)
{
	for (u32 i = casebook->scenes->len; i--;) {
		struct scene *other = casebook->scenes->pdata[i];

		if (alarm_is_superseded(other, scene)) {
			scene->driver = other->driver;
			scene->error_type = other->error_type;
			drop_scene(casebook, i);
		}
	}
	for (u32 i = 0; i < casebook->scenes->len; i++)
		alarm_share_hardware(scene, casebook->scenes->pdata[i]);
}

/* Returns its scene if that makes a new case. */
static struct scene *add_snapshot(struct casebook *casebook, const struct record *record)
{
	struct scene *scene = scene_new(casebook->ledger, record);
	struct scene **earlier;
	/* Stalls leave room for a fault. */
	u32 share = is_stall(scene) ? 2 : 1;

	consult_driver(casebook, scene);
	earlier = has_stalled_ring(scene) ? standing_hang(casebook, scene->snapshot.process) : NULL;
	if (earlier && !stands(scene)) {
		drop_scene(casebook, earlier - (struct scene **)casebook->scenes->pdata);
		scene_free(scene);
	} else if (earlier) {
		casebook->work += scene->work->len - (*earlier)->work->len;
		scene->number = (*earlier)->number;
		scene_free(*earlier);
		*earlier = scene;
	} else if (stands(scene) && casebook->scenes->len < CASES_MAX / share &&
		   casebook->work < WORK_MAX / share) {
		casebook->work += scene->work->len;
		scene->number = casebook->count++;
		g_ptr_array_add(casebook->scenes, scene);
		return scene;
	} else {
		casebook->overflow += stands(scene);
		scene_free(scene);
	}
	return NULL;
}

static void add_alarm(struct casebook *casebook, const struct record_alarm *alarm)
{
	struct record record = { .type = RECORD_SNAPSHOT, .time = alarm->seen_ns };
	struct scene *scene = NULL;
	bool was_timeout;

	for (u32 i = casebook->scenes->len; i-- && !scene;)
		if (alarm_belongs_to(casebook->scenes->pdata[i], alarm))
			scene = casebook->scenes->pdata[i];
	record.snapshot = (struct record_snapshot){ .process = alarm->process,
						    .reason = alarm_reason(alarm),
						    .gpu = alarm->gpu,
						    .address = alarm->address };
	if (!scene && record.snapshot.reason && !(alarm->flags & ALARM_BYSTANDER))
		scene = add_snapshot(casebook, &record);
	if (!scene)
		return;
	was_timeout = alarm_is_only_timeout(scene);
	alarm_add(scene, alarm);
	/* It is news again. */
	if (was_timeout && !alarm_is_only_timeout(scene))
		scene->number = casebook->count++;
}

/* Format 1.0 has faults and no snapshots. */
static struct scene *add_bare_fault(struct casebook *casebook, const struct record *fault)
{
	struct record record = { .type = RECORD_SNAPSHOT, .time = fault->time };

	record.snapshot = (struct record_snapshot){
		.process = fault->fault.process,
		.reason = SNAPSHOT_VM_FAULT,
		.gpu = fault->fault.gpu,
		.flags = fault->fault.flags,
		.address = fault->fault.address,
	};
	return add_snapshot(casebook, &record);
}

static struct scene *scene_of_snapshot(const struct casebook *casebook, u32 snapshot, u32 *index)
{
	for (*index = casebook->scenes->len; (*index)--;) {
		struct scene *scene = casebook->scenes->pdata[*index];

		if (scene->snapshot.snapshot == snapshot)
			return scene;
	}
	return NULL;
}

static void add_fault(struct casebook *casebook, const struct record *record)
{
	u32 snapshot = record->fault.snapshot, index;
	struct scene *scene = snapshot ? scene_of_snapshot(casebook, snapshot, &index) : NULL;

	if (!scene && !(snapshot && casebook->overflow))
		scene = add_bare_fault(casebook, record);
	if (scene && record->fault.error_type)
		scene->error_type = record->fault.error_type;
}

static void add_resumption(struct casebook *casebook, const struct record_resumed *resumed)
{
	u32 index;
	struct scene *scene = scene_of_snapshot(casebook, resumed->snapshot, &index);

	for (u32 i = 0; scene && i < scene->rings->len; i++) {
		struct scene_ring *ring = scene->rings->pdata[i];

		ring->resumed |= ring->record.ring == resumed->ring;
	}
	if (scene && !stands(scene))
		drop_scene(casebook, index);
}

/* In a file, the state of an interval comes before its events. */
static void add_loss(struct casebook *casebook, const struct record *record)
{
	for (u32 i = casebook->scenes->len; i--;) {
		struct scene *scene = casebook->scenes->pdata[i];

		if (scene->time >= record->time)
			scene_add_loss(scene, &record->lost);
	}
}

void casebook_add(struct casebook *casebook, const struct record *record)
{
	ledger_add(casebook->ledger, record);
	if (record->type == RECORD_SNAPSHOT)
		add_snapshot(casebook, record);
	else if (record->type == RECORD_ALARM)
		add_alarm(casebook, &record->alarm);
	else if (record->type == RECORD_LOST)
		add_loss(casebook, record);
	else if (record->type == RECORD_RESUMED)
		add_resumption(casebook, &record->resumed);
	else if (record->type == RECORD_FAULT)
		add_fault(casebook, record);
}

u32 casebook_count(const struct casebook *casebook)
{
	return casebook->count;
}

u64 casebook_overflow(const struct casebook *casebook)
{
	return casebook->overflow;
}

bool casebook_is_clear(const struct casebook *casebook)
{
	return !casebook->scenes->len && !casebook->overflow;
}

static const struct scene *scene_numbered(const struct casebook *casebook, u32 number)
{
	for (u32 i = 0; i < casebook->scenes->len; i++)
		if (((struct scene *)casebook->scenes->pdata[i])->number == number)
			return casebook->scenes->pdata[i];
	return NULL;
}

bool casebook_stands(const struct casebook *casebook, u32 number)
{
	return scene_numbered(casebook, number);
}

u32 casebook_process(const struct casebook *casebook, u32 number)
{
	const struct scene *scene = scene_numbered(casebook, number);

	return scene ? scene->snapshot.process : 0;
}

void casebook_close(struct casebook *casebook, u32 number)
{
	u32 index;

	if (g_ptr_array_find(casebook->scenes, scene_numbered(casebook, number), &index))
		drop_scene(casebook, index);
}

void casebook_expire(struct casebook *casebook, u64 before)
{
	ledger_expire(casebook->ledger, before);
}

struct incident *casebook_diagnose(const struct casebook *casebook, u32 number)
{
	const struct scene *scene = scene_numbered(casebook, number);
	struct inquiry inquiry = { .scene = scene, .ledger = casebook->ledger };

	if (!scene)
		return NULL;
	inquiry.incident = incident_new(INCIDENT_VM_FAULT);
	describe_process(inquiry.incident, casebook->ledger, scene->snapshot.process, scene->time);
	if (scene->snapshot.reason == SNAPSHOT_VM_FAULT) {
		diagnose_vm_fault(&inquiry);
	} else if (scene->snapshot.reason == SCENE_RESET) {
		diagnose_reset(&inquiry);
	} else if (scene->snapshot.reason == SNAPSHOT_QUEUE_ERROR) {
		inquiry.incident->kind = INCIDENT_QUEUE_ERROR;
		diagnose_queue_error(&inquiry);
	} else {
		inquiry.incident->kind = INCIDENT_HANG;
		diagnose_hang(&inquiry);
	}
	return inquiry.incident;
}

struct roll_call {
	const struct ledger *ledger;
	GPtrArray *members;
	GHashTable *by_process;
};

static enum fate fate_of(int status)
{
	if (!WIFSIGNALED(status))
		return FATE_EXITED;
	switch (WTERMSIG(status)) {
	case SIGSEGV:
	case SIGBUS:
	case SIGILL:
	case SIGFPE:
	case SIGABRT:
		return FATE_CRASHED;
	default:
		return FATE_KILLED;
	}
}

static void call_roll(void *context, const struct record *record)
{
	struct roll_call *roll = context;
	struct incident *identity;
	struct member *member;

	if (record->type == RECORD_PROCESS_END && !record->process_end.exec) {
		member = g_hash_table_lookup(roll->by_process,
					     GUINT_TO_POINTER(record->process_end.process));
		if (member && !record->process_end.status_unknown)
			member->fate = fate_of(record->process_end.wait_status);
	}
	if (record->type != RECORD_PROCESS || !*record->process.rank)
		return;
	identity = incident_new(INCIDENT_HANG);
	describe_process(identity, roll->ledger, record->process.process, 0);
	member = g_new(struct member, 1);
	*member = (struct member){ g_steal_pointer(&identity->job),
				   g_steal_pointer(&identity->step),
				   g_steal_pointer(&identity->host),
				   identity->pid,
				   identity->rank,
				   identity->ranks,
				   FATE_UNKNOWN };
	g_ptr_array_add(roll->members, member);
	g_hash_table_insert(roll->by_process, GUINT_TO_POINTER(record->process.process), member);
	incident_free(identity);
}

void casebook_list_members(const struct casebook *casebook, GPtrArray *members)
{
	g_autoptr(GHashTable) by_process = g_hash_table_new(NULL, NULL);

	ledger_for_each(casebook->ledger, call_roll,
			&(struct roll_call){ casebook->ledger, members, by_process });
}

void member_free(void *entry)
{
	struct member *member = entry;

	g_free(member->job);
	g_free(member->step);
	g_free(member->host);
	g_free(member);
}
