// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "capture/driver.h"
#include "capture/hook_plan.h"
#include "capture/hooks.h"
#include "capture/smi.h"
#include "hook.skel.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/module.h"

#define LOSS_PERIOD_NS	 NSEC_PER_SEC
#define DRIVER_PERIOD_NS (90 * NSEC_PER_MSEC)

static const struct kernel_paths this_kernel = { "/sys/kernel/btf", "/sys/kernel/tracing/events",
						 "/proc/kallsyms" };

struct hook {
	const struct hook_row *row; /* the one that is attached, or that came nearest */
	struct hook_bpf *skeleton;  /* NULL unless it is usable */
	struct bpf_program *program;
	struct probe *probe; /* NULL while it rests */
	int error;
	enum hook_gap gap;
};

struct hooks {
	struct bpf *bpf;
	struct decoder *decoder;
	struct hook by_sight[SIGHTS];
	struct smi *smi;
	u64 by_smi; /* the sights that it is to bring */
	struct module_state driver;
	bool resting; /* it holds no reference to the driver */
	u64 driver_seen;
	u64 lost;
	u64 losses_counted;
};

static struct bpf_program *choose_program(struct hook_bpf *skeleton, enum site site)
{
	struct bpf_program *each, *chosen = site == SITE_RECORD ? skeleton->progs.at_record :
					    site == SITE_TRACEPOINT ?
								  skeleton->progs.at_tracepoint :
								  skeleton->progs.at_function;

	bpf_object__for_each_program(each, skeleton->obj)
		bpf_program__set_autoload(each, each == chosen);
	return chosen;
}

static struct bpf_link *link_to(const struct hook_row *row, struct bpf_program *program)
{
	switch (row->site) {
	case SITE_RECORD:
		return bpf_program__attach_tracepoint(program, planner_system(module_of(row)),
						      row->name);
	case SITE_TRACEPOINT:
		return bpf_program__attach_raw_tracepoint(program, row->name);
	default:
		return bpf_program__attach_kprobe(program, row->site == SITE_RETURN, row->name);
	}
}

/* The kernel removes a kprobe with its module, but a tracepoint in use keeps the module loaded. */
static bool holds_module(const struct hook_row *row)
{
	return row->site == SITE_RECORD || row->site == SITE_TRACEPOINT;
}

/* What tells of trouble may go on when the ring is too full for routine events. */
static u64 fill_max(const struct hooks *hooks, enum sight sight)
{
	u64 eighth = bpf_ring_bytes(hooks->bpf) / 8;

	return sight >= SIGHT_TIMEOUT	  ? 8 * eighth :
	       sight <= SIGHT_PASID_FREED ? 7 * eighth :
					    6 * eighth;
}

static int attach(struct hooks *hooks, struct hook *hook, const struct hook_row *row,
		  const struct plan *plan)
{
	struct hook_bpf *skeleton = hook_bpf__open();
	struct bpf_link *link = NULL;
	int err;

	if (!skeleton)
		return -errno;
	hook->program = choose_program(skeleton, row->site);
	memcpy((void *)&skeleton->rodata->plan, plan, sizeof(*plan));
	err = bpf_map__reuse_fd(skeleton->maps.events, bpf_ring_map(hooks->bpf)) ?:
		      hook_bpf__load(skeleton);
	if (!err && !(hooks->resting && holds_module(row))) {
		link = link_to(row, hook->program);
		err = link ? 0 : -errno;
	}
	if (err) {
		hook_bpf__destroy(skeleton);
		return err;
	}
	hook->skeleton = skeleton;
	hook->probe = bpf_adopt(link);
	return 0;
}

static enum hook_gap gap_of(int err, bool has_btf)
{
	if (err == -ENOENT)
		return has_btf ? GAP_ABSENT : GAP_NO_BTF;
	if (err == -EPROTO)
		return GAP_CHANGED;
	return err ? GAP_REFUSED : GAP_NONE;
}

static void try_row(struct hooks *hooks, struct planner *planner, const struct hook_row *row)
{
	struct hook *hook = &hooks->by_sight[row->sight];
	struct plan plan;
	int err;

	if (hook->skeleton)
		return;
	err = planner_plan(planner, row, &plan);
	plan.fill_max = fill_max(hooks, row->sight);
	err = err ?: attach(hooks, hook, row, &plan);
	if (!hook->row || err != -ENOENT) {
		hook->row = row;
		hook->error = err;
		hook->gap = gap_of(err, planner_has_btf(planner, module_of(row)));
	}
}

enum hook_gap hooks_gap(const struct hooks *hooks, const char *name)
{
	for (int sight = 0; sight < SIGHTS; sight++)
		if (!g_strcmp0(sight_name(sight), name))
			return hooks->by_sight[sight].gap;
	return GAP_NONE;
}

bool hooks_driver_has_btf(void)
{
	struct planner *planner = planner_new(&this_kernel);
	bool has_btf = planner_has_btf(planner, MODULE_AMDGPU);

	planner_free(planner);
	return has_btf;
}

static void note(struct hooks *hooks, const char *name, bool attached, const char *detail)
{
	g_autofree char *full_name = g_strconcat(HOOK_PREFIX, name, NULL);
	struct record record = { .type = RECORD_PROBE,
				 .probe = { 0, attached, full_name, detail } };

	emit(hooks->decoder, &record);
	log_debug("%s: %s", full_name, detail);
}

static char *describe(const struct hook *hook, bool has_btf)
{
	const struct hook_row *row = hook->row;

	if (hook->skeleton)
		return g_strdup_printf("%s, by %s", row->name,
				       row->site == SITE_RECORD ? "its format file" : "BTF");
	if (hook->error == -ENOENT)
		return g_strdup_printf(
			has_btf ? "this driver has no %s" : "%s needs the driver's BTF", row->name);
	if (hook->error == -EPROTO)
		return g_strdup_printf("%s has changed in this driver", row->name);
	return g_strdup_printf("cannot attach to %s: %s", row->name, g_strerror(-hook->error));
}

static void note_hooks(struct hooks *hooks, const struct planner *planner)
{
	for (int sight = 0; sight < SIGHTS; sight++) {
		const struct hook *hook = &hooks->by_sight[sight];
		g_autofree char *detail = NULL;

		if (!hook->row)
			continue;
		detail = describe(hook, planner_has_btf(planner, module_of(hook->row)));
		if (hooks->by_smi >> sight & 1)
			note(hooks, sight_name(sight), true, "SMI events");
		else
			note(hooks, sight_name(sight), hook->skeleton, detail);
	}
}

static u64 sights_left_to_smi(const struct hooks *hooks)
{
	const struct hook *interrupts = &hooks->by_sight[SIGHT_INTERRUPT];
	u64 wanted = smi_sights();

	for (int sight = 0; sight < SIGHTS; sight++)
		if (hooks->by_sight[sight].skeleton)
			wanted &= ~(1ULL << sight);
	if (interrupts->skeleton && interrupts->row->site != SITE_RECORD)
		wanted &= ~(1ULL << SIGHT_FAULTING_GPU);
	return wanted;
}

static int listen_to_smi(struct hooks *hooks)
{
	g_autofree char *detail = NULL;
	int err = 0;

	if (hooks->by_smi)
		err = smi_open(&hooks->decoder->topology, hooks->by_smi, hooks->bpf, &hooks->smi);
	if (!err)
		return 0;
	detail = g_strdup_printf(
		"cannot get them from /dev/kfd (%s), so some of the driver's events will go unseen; gputrace doctor says which",
		g_strerror(-err));
	decoder_report_gap(hooks->decoder, NULL, HOOK_PREFIX "SMI events", detail);
	return err;
}

static void note_absence(struct hooks *hooks)
{
	static const char absent[] =
		"the amdgpu module is not loaded, so its faults, evictions and resets will go unseen";

	note(hooks, "amdgpu", false, absent);
	log_info("%s%s", absent, hooks->decoder->resident ? " until it is" : "");
}

static void hook_driver(struct hooks *hooks)
{
	struct planner *planner = planner_new(&this_kernel);

	hooks->resting = hooks->decoder->resident && !hooks->driver.references;
	driver_start(hooks->decoder, planner_queue_types(planner));
	for (size_t i = 0; i < hook_row_count; i++)
		try_row(hooks, planner, &hook_rows[i]);
	hooks->by_smi = sights_left_to_smi(hooks);
	if (!hooks->resting && listen_to_smi(hooks))
		hooks->by_smi = 0;
	note_hooks(hooks, planner);
	if (!hooks->by_sight[SIGHT_INTERRUPT].skeleton)
		log_warning(
			"the driver's fault interrupts will go unseen; gputrace doctor says why");
	planner_free(planner);
}

static void unhook_driver(struct hooks *hooks)
{
	for (int sight = 0; sight < SIGHTS; sight++) {
		bpf_detach(hooks->bpf, hooks->by_sight[sight].probe);
		hook_bpf__destroy(hooks->by_sight[sight].skeleton);
	}
	memset(hooks->by_sight, 0, sizeof(hooks->by_sight));
	g_clear_pointer(&hooks->smi, smi_close);
	hooks->lost = 0;
}

struct hooks *hooks_attach(struct bpf *bpf, struct decoder *decoder)
{
	struct hooks *hooks = g_new(struct hooks, 1);

	*hooks = (struct hooks){ .bpf = bpf, .decoder = decoder, .driver = module_state("amdgpu") };
	if (hooks->driver.instance)
		hook_driver(hooks);
	else
		note_absence(hooks);
	return hooks;
}

void hooks_detach(struct hooks *hooks)
{
	if (hooks)
		unhook_driver(hooks);
	g_free(hooks);
}

bool hooks_have_driver(const struct hooks *hooks)
{
	return hooks->driver.instance;
}

static u32 count_own_references(const struct hooks *hooks)
{
	u32 count = hooks->smi ? smi_count_streams(hooks->smi) : 0;

	for (const struct hook *hook = hooks->by_sight; hook < hooks->by_sight + SIGHTS; hook++)
		count += hook->probe && holds_module(hook->row) &&
			 module_of(hook->row) == MODULE_AMDGPU;
	return count;
}

static void rest(struct hooks *hooks)
{
	for (struct hook *hook = hooks->by_sight; hook < hooks->by_sight + SIGHTS; hook++)
		if (hook->probe && holds_module(hook->row))
			bpf_detach(hooks->bpf, g_steal_pointer(&hook->probe));
	g_clear_pointer(&hooks->smi, smi_close);
	/* Otherwise our own references would pass for somebody else's. */
	bpf_await_detaches(hooks->bpf);
	hooks->resting = true;
}

static void wake(struct hooks *hooks)
{
	hooks->resting = false;
	for (struct hook *hook = hooks->by_sight; hook < hooks->by_sight + SIGHTS; hook++) {
		if (!hook->skeleton || hook->probe)
			continue;
		hook->probe = bpf_adopt(link_to(hook->row, hook->program));
		if (!hook->probe)
			note(hooks, sight_name(hook->row->sight), false, g_strerror(errno));
	}
	/* The GPUs' partitions can change while nobody uses them. */
	decoder_read_topology(hooks->decoder);
	driver_find_pasids(hooks->decoder->driver);
	listen_to_smi(hooks);
}

static void change_driver(struct hooks *hooks)
{
	hooks_count_losses(hooks);
	unhook_driver(hooks);
	if (!hooks->driver.instance)
		return note_absence(hooks);
	decoder_read_topology(hooks->decoder);
	hook_driver(hooks);
	note(hooks, "amdgpu", true, "the module has been loaded");
	log_info("the amdgpu module has been loaded");
}

void hooks_follow_driver(struct hooks *hooks)
{
	u64 instance = hooks->driver.instance;

	if (now_ns() - hooks->driver_seen < DRIVER_PERIOD_NS)
		return;
	hooks->driver_seen = now_ns();
	hooks->driver = module_state("amdgpu");
	if (hooks->driver.instance != instance)
		change_driver(hooks);
	else if (instance && hooks->resting && hooks->driver.references)
		wake(hooks);
	else if (instance && !hooks->resting &&
		 hooks->driver.references <= count_own_references(hooks))
		rest(hooks);
}

/* The kernel skips a program while it, or for some kinds any other, is running on that CPU. */
static u64 count_skipped(const struct hook *hook)
{
	struct bpf_prog_info info = { 0 };
	u32 size = sizeof(info);

	bpf_obj_get_info_by_fd(bpf_program__fd(hook->program), &info, &size);
	return info.recursion_misses;
}

void hooks_count_losses(struct hooks *hooks)
{
	u64 lost = 0;

	for (struct hook *hook = hooks->by_sight; hook < hooks->by_sight + SIGHTS; hook++)
		if (hook->skeleton)
			lost += __atomic_load_n(&hook->skeleton->bss->lost, __ATOMIC_RELAXED) +
				count_skipped(hook);
	decoder_count_lost(hooks->decoder, "driver", lost - hooks->lost);
	hooks->lost = lost;
	hooks->losses_counted = now_ns();
}

void hooks_poll(struct hooks *hooks)
{
	if (hooks->smi)
		smi_read(hooks->smi, hooks->decoder);
	if (now_ns() - hooks->losses_counted >= LOSS_PERIOD_NS)
		hooks_count_losses(hooks);
}
