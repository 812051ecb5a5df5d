// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/bpf.h"
#include "capture/uprobe_multi.h"
#include "gputrace.skel.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/proc.h"

#define LRU_ENTRIES_PER_CPU 128
#define DETACH_THREADS	    96

struct probe {
	struct bpf_link *link; /* NULL for a uprobe_multi one */
	int fd;
};

struct bpf {
	struct gputrace_bpf *skeleton;
	bool multi;
	GThreadPool *detacher;
	struct ring_buffer *ring;
	int wakeup; /* edge-triggered, or any event at all would end a sleep */
	/* libbpf 1.1 does not tell how far it has read. */
	const volatile unsigned long *consumer_position, *producer_position;

	void (*consume)(void *context, const struct event *event);
	void *context;
	u64 drain_until;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	return log_verbose && level != LIBBPF_DEBUG ? vfprintf(stderr, format, args) : 0;
}

static int explain_load_failure(int err)
{
	g_autofree char *modes = NULL;
	struct btf *btf;

	if (err == -EPERM && geteuid())
		return log_error(
			err,
			"tracing needs root's privileges: run it with sudo, or let the agent record a command that it launches");
	if (err == -EPERM)
		return log_error(
			err,
			"the kernel refuses BPF even to root: in a container, use the privileged mode; on a host, check /sys/kernel/security/lockdown");
	if (g_file_get_contents("/sys/kernel/security/lockdown", &modes, NULL, NULL) &&
	    strstr(modes, "[confidentiality]"))
		return log_error(
			-EPERM,
			"the kernel's lockdown forbids BPF to read its memory: boot with lockdown=integrity");
	btf = btf__load_vmlinux_btf();
	btf__free(btf);
	if (!btf)
		return log_error(
			err,
			"cannot read the kernel's BTF in /sys/kernel/btf/vmlinux: mount sysfs, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	return log_error(
		err,
		"cannot load the BPF programs: %s; they need Linux 5.10 or its backports, and -v shows the kernel's reason",
		g_strerror(-err));
}

static int consume_event(void *context, void *data, size_t size)
{
	const struct event *event = data;
	struct bpf *bpf = context;

	bpf->consume(bpf->context, event);
	/* Otherwise a busy target would keep us here for ever. */
	return event->time > bpf->drain_until ? -EAGAIN : 0;
}

int bpf_wake_on(struct bpf *bpf, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(bpf->wakeup, EPOLL_CTL_ADD, fd, &wanted) ? -errno : 0;
}

static int open_ring(struct bpf *bpf)
{
	int fd = bpf_map__fd(bpf->skeleton->maps.events);
	long page = sysconf(_SC_PAGESIZE);

	bpf->ring = ring_buffer__new(fd, consume_event, bpf, NULL);
	if (!bpf->ring)
		return -errno;
	bpf->wakeup = epoll_create1(EPOLL_CLOEXEC);
	if (bpf_wake_on(bpf, fd))
		return -errno;
	bpf->consumer_position = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, 0);
	bpf->producer_position = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, page);
	return bpf->consumer_position == MAP_FAILED || bpf->producer_position == MAP_FAILED ?
		       -errno :
		       0;
}

static void destroy_probe(void *entry, void *unused)
{
	struct probe *probe = entry;

	if (probe->link)
		bpf_link__destroy(probe->link);
	else
		close(probe->fd);
	g_free(probe);
}

static void choose_uprobe_links(struct bpf *bpf)
{
	struct bpf_program *each;

	bpf->multi = uprobe_multi_works();
	bpf_object__for_each_program(each, bpf->skeleton->obj)
		if (bpf->multi && g_str_equal(bpf_program__section_name(each), "uprobe"))
			bpf_program__set_expected_attach_type(each, UPROBE_MULTI_ATTACH_TYPE);
}

/* Each CPU hoards free entries of an LRU map, and live ones are evicted when none are left. */
static void allow_for_hoarding(struct bpf *bpf)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, bpf->skeleton->obj)
		if (bpf_map__type(map) == BPF_MAP_TYPE_LRU_HASH)
			bpf_map__set_max_entries(
				map,
				bpf_map__max_entries(map) +
					LRU_ENTRIES_PER_CPU * MAX(libbpf_num_possible_cpus(), 1));
}

bool bpf_finds_vmas(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_find_vma, NULL) > 0;
}

static void choose_ioctl_program(struct bpf *bpf)
{
	bool finds_vmas = bpf_finds_vmas();

	bpf_program__set_autoload(bpf->skeleton->progs.ioctl_returned, finds_vmas);
	bpf_program__set_autoload(bpf->skeleton->progs.ioctl_returned_old, !finds_vmas);
}

const char *bpf_ioctl_program(const struct bpf *bpf)
{
	return bpf_program__autoload(bpf->skeleton->progs.ioctl_returned) ? "ioctl_returned" :
									    "ioctl_returned_old";
}

/* The verifier takes long over each. */
static void choose_doorbell_program(struct bpf *bpf, bool with_stack)
{
	bpf_program__set_autoload(bpf->skeleton->progs.signal_stored, !with_stack);
	bpf_program__set_autoload(bpf->skeleton->progs.signal_stored_with_stack, with_stack);
}

const char *bpf_doorbell_program(const struct bpf *bpf)
{
	return bpf_program__autoload(bpf->skeleton->progs.signal_stored) ?
		       "signal_stored" :
		       "signal_stored_with_stack";
}

int bpf_load(u32 ring_bytes, u64 cgroup, enum stack_choice stacks, struct bpf **loaded)
{
	struct bpf *bpf = g_new0(struct bpf, 1);
	struct gputrace_bpf *skeleton;
	int err;

	libbpf_set_print(print_libbpf);
	bpf->skeleton = skeleton = gputrace_bpf__open();
	if (skeleton) {
		choose_uprobe_links(bpf);
		allow_for_hoarding(bpf);
		choose_ioctl_program(bpf);
		choose_doorbell_program(bpf, stacks == STACKS_ALL);
		skeleton->rodata->wants_stacks = stacks != STACKS_NONE;
		skeleton->rodata->congestion_bytes = ring_bytes / 4 * 3;
		skeleton->rodata->recorder_pid = getpid();
		skeleton->rodata->target_cgroup = cgroup;
		err = bpf_map__set_max_entries(skeleton->maps.events, ring_bytes) ?:
			      gputrace_bpf__load(skeleton)			  ?:
										    open_ring(bpf);
	} else {
		err = -errno;
	}
	if (err) {
		bpf_unload(bpf);
		return explain_load_failure(err);
	}
	*loaded = bpf;
	return 0;
}

void bpf_unload(struct bpf *bpf)
{
	if (!bpf)
		return;
	bpf_await_detaches(bpf);
	if (bpf->ring) {
		close(bpf->wakeup);
		munmap((void *)bpf->consumer_position, sizeof(long));
		munmap((void *)bpf->producer_position, sizeof(long));
	}
	ring_buffer__free(bpf->ring);
	gputrace_bpf__destroy(bpf->skeleton);
	g_free(bpf);
}

static struct bpf_program *program(struct bpf *bpf, const char *name)
{
	return bpf_object__find_program_by_name(bpf->skeleton->obj, name);
}

static struct probe *probe_of(struct bpf_link *link, int fd)
{
	struct probe *probe = g_new(struct probe, 1);

	*probe = (struct probe){ link, fd };
	return probe;
}

struct probe *bpf_adopt(struct bpf_link *link)
{
	return link ? probe_of(link, -1) : NULL;
}

struct probe *bpf_attach_uprobe(struct bpf *bpf, const char *name, int file, u64 site, pid_t pid,
				bool on_return)
{
	g_autofree char *path = proc_fd_path(file);
	int fd;

	if (bpf->multi) {
		fd = uprobe_multi_attach(bpf_program__fd(program(bpf, name)), path, site, pid,
					 on_return);
		return fd < 0 ? NULL : probe_of(NULL, fd);
	}
	return bpf_adopt(
		bpf_program__attach_uprobe(program(bpf, name), on_return, pid ?: -1, path, site));
}

struct probe *bpf_attach(struct bpf *bpf, const char *name)
{
	return bpf_adopt(bpf_program__attach(program(bpf, name)));
}

void bpf_detach(struct bpf *bpf, struct probe *probe)
{
	if (!probe)
		return;
	if (!bpf->detacher)
		bpf->detacher = g_thread_pool_new(destroy_probe, NULL, DETACH_THREADS, false, NULL);
	g_thread_pool_push(bpf->detacher, probe, NULL);
}

void bpf_await_detaches(struct bpf *bpf)
{
	if (bpf->detacher)
		g_thread_pool_free(g_steal_pointer(&bpf->detacher), false, true);
}

int bpf_add_root(struct bpf *bpf, u32 pid, enum target_flags flags)
{
	return bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.roots), &pid, &flags, BPF_ANY);
}

int bpf_find_targets(struct bpf *bpf)
{
	struct bpf_link *link = bpf_program__attach(bpf->skeleton->progs.find_targets);
	int iterator = link ? bpf_iter_create(bpf_link__fd(link)) : -errno;
	int err = MIN(iterator, 0);
	char nothing;

	/* It prints nothing, and the kernel breaks a long walk into several reads. */
	while (!err && read(iterator, &nothing, sizeof(nothing)) < 0)
		err = errno == EAGAIN || errno == EINTR ? 0 : -errno;
	if (iterator >= 0)
		close(iterator);
	bpf_link__destroy(link);
	return err;
}

bool bpf_has_execed(struct bpf *bpf, u32 tgid, u64 epoch)
{
	struct target target;

	return !bpf_map_lookup_elem(bpf_map__fd(bpf->skeleton->maps.targets), &tgid, &target) &&
	       target.epoch != epoch;
}

void bpf_remove_target(struct bpf *bpf, u32 tgid, u32 pid)
{
	bpf_map_delete_elem(bpf_map__fd(bpf->skeleton->maps.targets), &tgid);
	bpf_map_delete_elem(bpf_map__fd(bpf->skeleton->maps.roots), &pid);
	__atomic_fetch_add(&bpf->skeleton->bss->queue_generation, 1, __ATOMIC_RELAXED);
}

static void set_entry(struct bpf_map *map, const void *key, const void *value)
{
	if (value)
		bpf_map_update_elem(bpf_map__fd(map), key, value, BPF_ANY);
	else
		bpf_map_delete_elem(bpf_map__fd(map), key);
}

void bpf_set_facts(struct bpf *bpf, u64 epoch, const struct target_facts *facts)
{
	set_entry(bpf->skeleton->maps.facts, &epoch, facts);
}

void bpf_set_ring(struct bpf *bpf, u64 epoch, u32 slot, const struct ring_place *place)
{
	set_entry(bpf->skeleton->maps.rings, &(struct ring_key){ epoch, slot }, place);
}

void bpf_set_plain(struct bpf *bpf, u64 epoch, u64 kernel_object, bool plain)
{
	u64 key = plain_kernel_key(epoch, kernel_object);

	bpf->skeleton->bss->plain_kernels[hash_bits(key, PLAIN_KERNEL_BITS)] = plain ? key : 0;
}

u64 bpf_watch_jobs(struct bpf *bpf, pid_t parent)
{
	bpf->skeleton->bss->job_parent = parent;
	return __atomic_exchange_n(&bpf->skeleton->bss->job_inode, 0, __ATOMIC_RELAXED);
}

void bpf_rely_on_opens(struct bpf *bpf)
{
	bpf->skeleton->bss->watches_opens = true;
}

void bpf_forget_files(struct bpf *bpf)
{
	__atomic_fetch_add(&bpf->skeleton->bss->file_generation, 1, __ATOMIC_RELAXED);
}

int bpf_held_map(struct bpf *bpf)
{
	return bpf_map__fd(bpf->skeleton->maps.held);
}

int bpf_ring_map(struct bpf *bpf)
{
	return bpf_map__fd(bpf->skeleton->maps.events);
}

u32 bpf_ring_bytes(struct bpf *bpf)
{
	return bpf_map__max_entries(bpf->skeleton->maps.events);
}

u64 bpf_lost(struct bpf *bpf, enum loss loss)
{
	return __atomic_load_n(&bpf->skeleton->bss->lost[loss], __ATOMIC_RELAXED);
}

void bpf_wait(struct bpf *bpf, int milliseconds)
{
	struct epoll_event ready;

	epoll_wait(bpf->wakeup, &ready, 1, milliseconds);
}

bool bpf_drain(struct bpf *bpf, void (*consume)(void *context, const struct event *event),
	       void *context)
{
	unsigned long end = *bpf->producer_position;

	bpf->consume = consume;
	bpf->context = context;
	bpf->drain_until = now_ns();
	ring_buffer__consume(bpf->ring);
	return (long)(*bpf->consumer_position - end) >= 0;
}
