// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "diagnose/alarm.h"
#include "util/units.h"

/* A timeout, the recovery and the reset follow each other within this. */
#define RECOVERY_NS (60 * NSEC_PER_SEC)
/* And the driver's and the runtime's word of a fault, or a hardware error and its effect */
#define ECHO_NS (10 * NSEC_PER_SEC)

#define BIT(kind)	(1U << (kind))
#define HARDWARE_ALARMS (BIT(ALARM_ECC) | BIT(ALARM_POISON))
#define RESET_ALARMS                                                               \
	(BIT(ALARM_RECOVERY) | BIT(ALARM_RESET_STARTED) | BIT(ALARM_RESET_ENDED) | \
	 BIT(ALARM_QUEUE_RESET))

static bool are_near(u64 a, u64 b, u64 span)
{
	return MAX(a, b) - MIN(a, b) <= span;
}

static bool may_be_same_gpu(u32 a, u32 b)
{
	return !a || !b || a == b;
}

u32 alarm_reason(const struct record_alarm *alarm)
{
	if (alarm->kind == ALARM_FAULT || alarm->kind == ALARM_POISON)
		return SNAPSHOT_VM_FAULT;
	return alarm->kind > ALARM_MORE_FAULTS && alarm->kind < ALARM_POISON ? SCENE_RESET : 0;
}

static bool belongs_to_fault(const struct scene *scene, const struct record_alarm *alarm)
{
	const struct driver_account *account = &scene->driver;
	bool same_storm = account->alarms & BIT(ALARM_FAULT) && account->pasid == alarm->pasid &&
			  may_be_same_gpu(scene->snapshot.gpu, alarm->gpu);

	if (!alarm_reason(alarm))
		return alarm->kind == ALARM_MORE_FAULTS && same_storm;
	/* The runtime hears of one fault, however many GPUs and interrupts there were. */
	return alarm->process && alarm->process == scene->snapshot.process &&
	       (alarm->kind == ALARM_POISON || may_be_same_gpu(scene->snapshot.gpu, alarm->gpu)) &&
	       are_near(scene->time, alarm->seen_ns, ECHO_NS);
}

static bool has_ended(const struct driver_account *account)
{
	return account->alarms & BIT(ALARM_RESET_ENDED) && account->resets_ended >= account->resets;
}

static bool belongs_to_reset(const struct scene *scene, const struct record_alarm *alarm)
{
	const struct driver_account *account = &scene->driver;
	bool same_gpu = may_be_same_gpu(scene->snapshot.gpu, alarm->gpu);

	if (has_ended(account) || !are_near(account->latest_ns, alarm->seen_ns, RECOVERY_NS))
		return false;
	/* One recovery resets all the GPUs of a hive, and all their partitions. */
	if (account->alarms & (BIT(ALARM_RECOVERY) | BIT(ALARM_RESET_STARTED)))
		return true;
	if (alarm->kind == ALARM_TIMEOUT && account->alarms & BIT(ALARM_TIMEOUT))
		return same_gpu && alarm->pid == account->pid &&
		       g_str_equal(alarm->unit, account->unit);
	return same_gpu;
}

bool alarm_is_only_timeout(const struct scene *scene)
{
	return scene->driver.alarms == BIT(ALARM_TIMEOUT);
}

bool alarm_belongs_to(const struct scene *scene, const struct record_alarm *alarm)
{
	if (alarm_reason(alarm) != SCENE_RESET)
		return scene->snapshot.reason == SNAPSHOT_VM_FAULT &&
		       belongs_to_fault(scene, alarm);
	return scene->snapshot.reason == SCENE_RESET && belongs_to_reset(scene, alarm);
}

static void keep_text(char *to, size_t size, const char *text)
{
	if (!*to && text)
		g_strlcpy(to, text, size);
}

void alarm_add(struct scene *scene, const struct record_alarm *alarm)
{
	struct driver_account *account = &scene->driver;

	if (alarm->kind == ALARM_FAULT && !account->count) {
		account->pasid = alarm->pasid;
		account->flags = alarm->flags;
		account->address = alarm->address;
	}
	if (BIT(alarm->kind) & HARDWARE_ALARMS)
		account->hardware_ns = alarm->seen_ns;
	if (alarm->kind == ALARM_POISON)
		scene->error_type = FAULT_ERROR_POISON;
	account->alarms |= BIT(alarm->kind);
	account->resets += alarm->kind == ALARM_RESET_STARTED;
	account->resets_ended += alarm->kind == ALARM_RESET_ENDED;
	account->latest_ns = MAX(account->latest_ns, alarm->seen_ns);
	account->count = MAX(account->count, alarm->count);
	account->pid = account->pid ?: alarm->pid;
	account->status = account->status ?: alarm->status;
	account->unmapped_ns = MAX(account->unmapped_ns, alarm->unmapped_ns);
	account->restore_failed_ns = MAX(account->restore_failed_ns, alarm->restore_failed_ns);
	keep_text(account->name, sizeof(account->name), alarm->name);
	keep_text(account->unit, sizeof(account->unit), alarm->unit);
	keep_text(account->block, sizeof(account->block), alarm->block);
	scene->snapshot.gpu = scene->snapshot.gpu ?: alarm->gpu;
	scene->snapshot.process = scene->snapshot.process ?: alarm->process;
}

bool alarm_is_superseded(const struct scene *scene, const struct scene *fuller)
{
	return scene->driver.alarms && !scene->snapshot.snapshot &&
	       scene->snapshot.reason == SNAPSHOT_VM_FAULT && fuller->snapshot.snapshot &&
	       fuller->snapshot.reason == SNAPSHOT_VM_FAULT &&
	       scene->snapshot.process == fuller->snapshot.process &&
	       may_be_same_gpu(scene->snapshot.gpu, fuller->snapshot.gpu) &&
	       are_near(scene->driver.latest_ns, fuller->time, ECHO_NS);
}

void alarm_share_hardware(struct scene *scene, const struct scene *other)
{
	bool before = other->driver.hardware_ns <= scene->time;

	if (other->driver.hardware_ns && before && other->snapshot.gpu == scene->snapshot.gpu &&
	    are_near(other->driver.hardware_ns, scene->time, ECHO_NS))
		scene->driver.after_hardware_error = true;
}

static void name_process(const struct inquiry *inquiry)
{
	const struct driver_account *account = &inquiry->scene->driver;
	struct incident *incident = inquiry->incident;

	if (incident->pid == NOT_KNOWN && account->pid)
		incident->pid = account->pid;
	if (!incident->process && *account->name)
		incident->process = g_strdup(account->name);
}

static void describe_interrupt(const struct driver_account *account, struct incident *incident)
{
	struct interrupt_story *story = g_new(struct interrupt_story, 1);

	*story = (struct interrupt_story){
		.access = account->flags & ACCESS_WRITE	  ? "write" :
			  account->flags & ACCESS_EXECUTE ? "execute" :
			  account->flags & ACCESS_READ	  ? "read" :
							    NULL,
		.pasid = account->pasid,
		.status = account->status,
	};
	g_strlcpy(story->hub, account->unit, sizeof(story->hub));
	g_strlcpy(story->block, account->block, sizeof(story->block));
	incident->interrupt = story;
	incident->count = account->count;
}

static struct words time_before(const struct scene *scene, u64 time)
{
	return time_in_words(scene->time - MIN(time, scene->time));
}

static void blame(struct incident *incident, enum cause cause, enum confidence confidence)
{
	incident->cause = cause;
	incident->confidence = confidence;
}

/* A program's own mprotect() makes the driver unmap a page too. */
static bool host_allows(const struct scene *scene)
{
	u32 needed = scene->driver.flags & ACCESS_WRITE ? MAPPING_WRITABLE : MAPPING_READABLE;
	u32 flags = scene->snapshot.mapping.flags;

	return !(flags & MAPPING_KNOWN) || flags & needed;
}

/* Evictions are routine, and KFD evicts at every fault, so only these count against the driver. */
static void weigh_mishaps(const struct inquiry *inquiry, bool is_good)
{
	const struct scene *scene = inquiry->scene;
	const struct driver_account *account = &scene->driver;
	struct incident *incident = inquiry->incident;

	if (is_good &&
	    (account->restore_failed_ns || (account->unmapped_ns && host_allows(scene)))) {
		blame(incident, CAUSE_DRIVER, CONFIDENCE_LIKELY);
		g_ptr_array_set_size(incident->notes, 0);
		incident_add_note(
			incident,
			"the buffer was live and mapped for this GPU, so the program did nothing wrong with it");
	}
	if (account->unmapped_ns)
		incident_add_note(incident, "the driver unmapped this page %s earlier",
				  time_before(scene, account->unmapped_ns).text);
	if (account->restore_failed_ns)
		incident_add_note(
			incident,
			"the driver failed to restore this process after an eviction, %s earlier",
			time_before(scene, account->restore_failed_ns).text);
}

void alarm_describe_fault(const struct inquiry *inquiry, bool is_good)
{
	const struct scene *scene = inquiry->scene;
	const struct driver_account *account = &scene->driver;
	struct incident *incident = inquiry->incident;

	name_process(inquiry);
	if (account->count)
		describe_interrupt(account, incident);
	if (account->count && account->address != scene->snapshot.address)
		incident_add_note(incident, "the driver's first interrupt was for 0x%llx",
				  account->address);
	if (account->count && !scene->snapshot.snapshot)
		incident_add_note(
			incident,
			"only the driver told of this fault, so its kernel is not known; that needs a process that uses the HSA runtime, and lives to hear of it");
	weigh_mishaps(inquiry, is_good);
	if (!account->after_hardware_error || incident->cause == CAUSE_HARDWARE)
		return;
	incident_add_note(incident, "this GPU had an ECC error just before");
	if (is_good || incident->cause == CAUSE_UNKNOWN)
		blame(incident, CAUSE_HARDWARE, CONFIDENCE_LIKELY);
	else
		incident->confidence = MIN(incident->confidence, CONFIDENCE_LIKELY);
}

static char *reset_title(const struct driver_account *account)
{
	const char *reset = account->alarms & RESET_ALARMS & ~BIT(ALARM_QUEUE_RESET) ?
				    "the whole GPU" :
			    account->alarms & BIT(ALARM_QUEUE_RESET) ? "its queues" :
								       NULL;

	if (!(account->alarms & BIT(ALARM_TIMEOUT)))
		return g_strdup(reset ?: "ECC error");
	return reset ? g_strdup_printf("%s, after a timeout on ring %s", reset, account->unit) :
		       g_strdup_printf("timeout on ring %s", account->unit);
}

void diagnose_reset(const struct inquiry *inquiry)
{
	const struct driver_account *account = &inquiry->scene->driver;
	struct incident *incident = inquiry->incident;
	bool started = account->alarms & (BIT(ALARM_RECOVERY) | BIT(ALARM_RESET_STARTED));

	incident->kind = alarm_is_only_timeout(inquiry->scene) ? INCIDENT_HANG : INCIDENT_RESET;
	incident->title = reset_title(account);
	name_process(inquiry);
	describe_gpu(inquiry, inquiry->scene->snapshot.gpu, 0);
	if (account->alarms & HARDWARE_ALARMS || account->after_hardware_error) {
		blame(incident, CAUSE_HARDWARE,
		      account->alarms & HARDWARE_ALARMS ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY);
		incident_add_note(incident, ECC_NOTE);
	} else {
		incident_add_note(
			incident,
			"a kernel that faults or never ends can cause this, so it alone does not blame the node; the trace has no hardware error, but a driver without BTF shows few, so see the kernel log");
	}
	if (account->resets > 1)
		incident_add_note(incident, "%u GPUs were reset together", account->resets);
	if (has_ended(account))
		incident_add_note(incident, "the reset ended %s later",
				  time_in_words(account->latest_ns -
						MIN(account->latest_ns, inquiry->scene->time))
					  .text);
	else if (started)
		incident_add_note(incident, "the reset has not been seen to end");
}
