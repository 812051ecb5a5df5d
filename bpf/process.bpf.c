// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which processes are targets, and when they come to use a GPU runtime. */
#include "common.h"

#define ANCESTORS_MAX	 64
#define CGROUP_DEPTH_MAX 32

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile u64 congestion_bytes;
const volatile u32 recorder_pid;
const volatile u64 target_cgroup;
const volatile bool wants_stacks;

u64 never_true;
u64 lost[LOSS_KINDS];
u64 queue_generation;
u64 file_generation;
/* Without file_opened, which costs every process on the node, mappings must tell of a runtime. */
bool watches_opens;

/* The recorder's pid namespace. */
u64 namespace_address;
u64 namespace_level;

/* While @job_parent is set, this is the inode behind the last file that its child mapped. */
u64 job_parent;
u64 job_inode;

struct file_key {
	u64 filesystem;
	u64 inode;
	u64 size;
	u64 generation;
};

/* These two go by pids in the recorder's namespace. They hold target_flags, and times. */
MAP(roots, HASH, u32, u32, 4096);
MAP(held, HASH, u32, u64, TARGETS_MAX);
MAP(seen_files, LRU_HASH, struct file_key, u8, 4096);

static __always_inline struct upid *upid_at(struct pid *pid, u64 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* 0 for a process that the recorder cannot see. */
static __always_inline u32 visible_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *upid = upid_at(pid, namespace_level);

	if (BPF_CORE_READ(pid, level) < namespace_level ||
	    (u64)BPF_CORE_READ(upid, ns) != namespace_address)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

__global int track(u64 task_address, u32 flags, u32 how)
{
	struct task_struct *task = (void *)task_address;
	struct target target = { .epoch = bpf_ktime_get_boot_ns(),
				 .pid = visible_pid(task),
				 .flags = flags,
				 .exec_id = BPF_CORE_READ(task, self_exec_id) };
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *innermost = upid_at(pid, BPF_CORE_READ(pid, level));
	u32 tgid = BPF_CORE_READ(task, tgid);
	struct process_event *process;

	if (!target.pid || (how != PROCESS_EXECED && bpf_map_lookup_elem(&targets, &tgid)))
		return 0;
	/* Reserved first, so that it comes before every event of the process. */
	process = reserve(sizeof(*process), EVENT_PROCESS, how, LOSS_STATE);
	if (!process)
		return 0;
	stamp(&process->event, EVENT_PROCESS, how, target.epoch, (u64)tgid << 32 | tgid);
	process->start_ns = start_time_of(task);
	process->pid = target.pid;
	process->parent_pid = visible_pid(BPF_CORE_READ(task, real_parent));
	process->namespace_pid = BPF_CORE_READ(innermost, nr);
	process->uid = BPF_CORE_READ(task, real_cred, fsuid.val);
	process->gid = BPF_CORE_READ(task, real_cred, fsgid.val);
	BPF_CORE_READ_INTO(&process->name, task, comm);
	if (bpf_map_update_elem(&targets, &tgid, &target, BPF_ANY)) {
		count_loss(LOSS_STATE);
		discard(process);
		return 0;
	}
	submit(process);
	return 0;
}

__global int in_target_cgroup(u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	if (target_cgroup == EVERY_CGROUP)
		return !!BPF_CORE_READ(task, mm);
	for (int depth = 0; target_cgroup && cgroup && depth < CGROUP_DEPTH_MAX; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == target_cgroup)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* Tracks a process that is in scope, unless it is the recorder or one of its helpers. */
__global int consider(u64 task_address, u32 how)
{
	struct task_struct *ancestor = (void *)task_address;

	for (int depth = 0; depth < ANCESTORS_MAX; depth++) {
		u32 pid = visible_pid(ancestor);
		u32 *flags = bpf_map_lookup_elem(&roots, &pid);

		if (pid == recorder_pid)
			return 0;
		if (flags)
			return track(task_address, *flags, how);
		if (!pid)
			break;
		ancestor = BPF_CORE_READ(ancestor, real_parent);
	}
	return in_target_cgroup(task_address) ? track(task_address, 0, how) : 0;
}

/* The recorder runs this once, after attaching the rest. */
SEC("iter/task") int find_targets(struct bpf_iter__task *context)
{
	struct task_struct *recorder = (void *)bpf_get_current_task();
	struct task_struct *task = context->task;
	struct pid *pid = BPF_CORE_READ(recorder, thread_pid);
	struct upid *upid;

	namespace_level = BPF_CORE_READ(pid, level);
	upid = upid_at(pid, namespace_level);
	namespace_address = (u64)BPF_CORE_READ(upid, ns);
	if (task && task->pid == task->tgid && BPF_CORE_READ(task, signal, live.counter))
		consider((u64)BPF_CORE_READ(task, group_leader), PROCESS_FOUND);
	return 0;
}

/*
 * Newer kernels can preempt a tracepoint's program, and until it goes on they skip it for all other
 * tasks on that CPU. So each of these is attached twice, and does nothing the second time.
 * None may wake the recorder, which would preempt it right there.
 */
#define TWICE_AT(tracepoint, name)                                                           \
	static __always_inline int name##_body(struct bpf_raw_tracepoint_args *context);     \
	SEC("raw_tp/" #tracepoint) int name(struct bpf_raw_tracepoint_args *context)         \
	{                                                                                    \
		return name##_body(context);                                                 \
	}                                                                                    \
	SEC("raw_tp/" #tracepoint) int name##_again(struct bpf_raw_tracepoint_args *context) \
	{                                                                                    \
		return name##_body(context);                                                 \
	}                                                                                    \
	static __always_inline int name##_body(struct bpf_raw_tracepoint_args *context)

TWICE_AT(sched_process_fork, process_forked)
{
	struct task_struct *child = (void *)context->args[1];
	struct target *parent = current_target();

	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;
	if (parent)
		track((u64)child, parent->flags & TARGET_LAUNCHED, PROCESS_FORKED);
	else if (in_target_cgroup((u64)child))
		consider((u64)child, PROCESS_FORKED);
	return 0;
}

SEC("raw_tp/cgroup_attach_task") int process_moved(struct bpf_raw_tracepoint_args *context)
{
	if (in_target_cgroup(context->args[2]))
		consider(context->args[2], PROCESS_FOUND);
	return 0;
}

TWICE_AT(sched_process_exec, process_execed)
{
	struct task_struct *task = (void *)context->args[0];
	struct target *target = current_target();

	if (!target || target->exec_id == BPF_CORE_READ(task, self_exec_id))
		return 0;
	__sync_fetch_and_add(&queue_generation, 1);
	return track((u64)task, target->flags & TARGET_LAUNCHED, PROCESS_EXECED);
}

TWICE_AT(sched_process_exit, process_exited)
{
	struct task_struct *task = (void *)context->args[0];
	u32 tgid = bpf_get_current_pid_tgid() >> 32;
	struct target *target = current_target();
	struct event *event;
	u32 pid;

	if (!target || BPF_CORE_READ(task, signal, live.counter))
		return 0;
	pid = target->pid;
	/* Several threads can see the count at zero, but only one deletes the entry. */
	if (bpf_map_delete_elem(&targets, &tgid))
		return 0;
	bpf_map_delete_elem(&roots, &pid);
	__sync_fetch_and_add(&queue_generation, 1);
	event = reserve(sizeof(*event), EVENT_EXIT, BPF_CORE_READ(task, exit_code), LOSS_STATE);
	if (event)
		submit(event);
	return 0;
}

static __always_inline struct pid *group_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID]);
}

/* A debugger would report it. A shell with job control would go on to its next command. */
__global int stop_would_be_noticed(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct task_struct *parent = BPF_CORE_READ(task, real_parent);

	return BPF_CORE_READ(task, ptrace) ||
	       (group_of(task) != group_of(parent) &&
		BPF_CORE_READ(parent, sighand, action[SIGTTOU - 1].sa.sa_handler));
}

/*
 * Asks the recorder to look at the process's libraries. One that it launched can be made to wait.
 * @held lets somebody else wake it if the recorder dies.
 */
static __always_inline void report_libraries(struct target *target, u32 detail, bool urgent)
{
	bool hold = urgent && target->flags & TARGET_LAUNCHED && !stop_would_be_noticed();
	u64 now = bpf_ktime_get_boot_ns();
	u32 pid = target->pid;
	struct event *event = reserve(sizeof(*event), EVENT_LIBRARY, detail, LOSS_STATE);

	if (!event)
		return;
	if (hold && !bpf_map_update_elem(&held, &pid, &now, BPF_ANY)) {
		bpf_send_signal(SIGSTOP);
		event->detail |= LIBRARY_HELD;
	}
	submit_urgently(event);
}

static __always_inline bool name_starts_with(struct file *file, const char *prefix, int length)
{
	char name[32] = {};

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	for (int i = 0; i < length; i++)
		if (name[i] != prefix[i])
			return false;
	return true;
}

#define NAME_STARTS_WITH(file, prefix) name_starts_with(file, prefix, sizeof(prefix) - 1)
#define NAME_IS(file, name)	       name_starts_with(file, name, sizeof(name))

static __always_inline void report_kfd_user(struct target *target, struct file *file)
{
	if (target->flags & TARGET_OPENED_KFD || !NAME_IS(file, "kfd"))
		return;
	/* Until a runtime is found, this may be a mere check that the device exists. */
	if (bpf_map_lookup_elem(&facts, &target->epoch))
		target->flags |= TARGET_OPENED_KFD;
	report_libraries(target, LIBRARY_IN_USE, true);
}

/* Every runtime, whatever its name, opens /dev/kfd after its constructors and before any work. */
SEC("kprobe/security_file_open") int file_opened(struct pt_regs *regs)
{
	struct target *target = current_target();

	if (target)
		report_kfd_user(target, (void *)regs->di);
	return 0;
}

/* This gives a head start on a process that cannot be held, and finds ROCTx. */
SEC("kprobe/uprobe_mmap") int file_mapped(struct pt_regs *regs)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct vm_area_struct *vma = (void *)regs->di;
	struct target *target = current_target();
	struct file_key key;
	struct inode *inode;
	struct file *file;
	u8 seen = true;

	if (job_parent && visible_pid(BPF_CORE_READ(task, real_parent)) == job_parent)
		job_inode = (u64)BPF_CORE_READ(vma, vm_file, f_inode);
	file = BPF_CORE_READ(vma, vm_file);
	if (!target || !file)
		return 0;
	if (!(BPF_CORE_READ(vma, vm_flags) & VM_EXEC)) {
		if (!watches_opens)
			report_kfd_user(target, file);
		return 0;
	}
	/* A rank must wait for the probes even if another has just mapped the same file. */
	if (NAME_STARTS_WITH(file, "libroctx") ||
	    NAME_STARTS_WITH(file, "librocprofiler-sdk-roctx")) {
		if (!(target->flags & TARGET_MAPPED_ROCTX))
			report_libraries(target, 0, true);
		target->flags |= TARGET_MAPPED_ROCTX;
	}
	inode = BPF_CORE_READ(file, f_inode);
	key.filesystem = (u64)BPF_CORE_READ(inode, i_sb);
	key.inode = BPF_CORE_READ(inode, i_ino);
	key.size = BPF_CORE_READ(inode, i_size);
	key.generation = file_generation;
	if (!bpf_map_update_elem(&seen_files, &key, &seen, BPF_NOEXIST) ||
	    (!watches_opens && NAME_STARTS_WITH(file, "libhsa-runtime")))
		report_libraries(target, 0, false);
	return 0;
}
