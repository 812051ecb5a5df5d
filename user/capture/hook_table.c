// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/hook_table.h"

#define PCI_OF(device) device ".dev.kobj.name"

#define GPU	[VALUE_GPU] = "node.id|dev.id"
#define PROCESS [VALUE_TGID] = "pid|task.tgid"
#define CALLER	[VALUE_CALLER_MM] = "current.mm"

#define PASID_OWNER                                                     \
	[VALUE_TGID] = "?owner.task_info.tgid|owner.vm.task_info.tgid", \
	[VALUE_NAME] = "?owner.task_info.process_name|owner.vm.task_info.process_name"

#define JOB(job)                                                                            \
	[VALUE_CONTEXT] = job ".s_fence.finished.context",                                  \
	[VALUE_SEQUENCE] = job ".s_fence.finished.seqno", [VALUE_NAME] = job ".sched.name", \
	[VALUE_PCI] = "?" PCI_OF(job ".sched")

#define FENCE [VALUE_CONTEXT] = "fence.finished.context", [VALUE_SEQUENCE] = "fence.finished.seqno"

/* Before Linux 6.17 a record has only the fence's address. */
#define RECORDED_FENCE [VALUE_CONTEXT] = "?fence_context", [VALUE_SEQUENCE] = "fence_seqno|fence"
#define RECORDED_JOB   RECORDED_FENCE, [VALUE_NAME] = "name", [VALUE_PCI] = "?dev"

#define MIGRATION                                                                             \
	GPU, PROCESS, [VALUE_FIRST] = "start", [VALUE_SECOND] = "end", [VALUE_FROM] = "from", \
		      [VALUE_TO] = "to", [VALUE_CHOICE] = "trigger"

/* clang-format off */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma): paths are joined from parts. */
const struct hook_row hook_rows[] = {
	{ SIGHT_INTERRUPT, SITE_TRACEPOINT, "amdgpu_iv", {
		[VALUE_SOURCE] = "iv.src_id", [VALUE_CLIENT] = "iv.client_id", [VALUE_RING] = "ih",
		[VALUE_PASID] = "iv.pasid", [VALUE_FIRST] = "iv.src_data", [VALUE_DEVICE] = "iv.ih",
		[VALUE_PCI] = PCI_OF("device"), PASID_OWNER } },
	{ SIGHT_INTERRUPT, SITE_RECORD, "amdgpu_iv", {
		[VALUE_SOURCE] = "src_id", [VALUE_CLIENT] = "client_id", [VALUE_RING] = "ih",
		[VALUE_PASID] = "pasid", [VALUE_FIRST] = "src_data" } },
	{ SIGHT_FAULT_STATUS, SITE_FUNCTION, "amdgpu_vm_update_fault_cache", {
		[VALUE_PASID] = "pasid", [VALUE_FIRST] = "addr", [VALUE_CHOICE] = "status",
		[VALUE_DEVICE] = "adev", [VALUE_PCI] = PCI_OF("adev"), PASID_OWNER } },
	{ SIGHT_PASID_TAKEN, SITE_TRACEPOINT, "amdgpu_pasid_allocated", { [VALUE_PASID] = "pasid", CALLER } },
	{ SIGHT_PASID_TAKEN, SITE_RECORD, "amdgpu_pasid_allocated", { [VALUE_PASID] = "pasid", CALLER } },
	{ SIGHT_PASID_FREED, SITE_TRACEPOINT, "amdgpu_pasid_freed", { [VALUE_PASID] = "pasid" } },
	{ SIGHT_PASID_FREED, SITE_RECORD, "amdgpu_pasid_freed", { [VALUE_PASID] = "pasid" } },

	{ SIGHT_JOB_QUEUED, SITE_TRACEPOINT, "drm_sched_job_queue", { JOB("sched_job"), CALLER } },
	{ SIGHT_JOB_QUEUED, SITE_TRACEPOINT, "drm_sched_job", { JOB("sched_job"), CALLER } },
	{ SIGHT_JOB_QUEUED, SITE_RECORD, "drm_sched_job_queue", { RECORDED_JOB, CALLER } },
	{ SIGHT_JOB_QUEUED, SITE_RECORD, "drm_sched_job", { RECORDED_JOB, CALLER } },
	{ SIGHT_JOB_RUNNING, SITE_TRACEPOINT, "drm_sched_job_run", { JOB("sched_job") } },
	{ SIGHT_JOB_RUNNING, SITE_TRACEPOINT, "drm_run_job", { JOB("sched_job") } },
	{ SIGHT_JOB_RUNNING, SITE_RECORD, "drm_sched_job_run", { RECORDED_JOB } },
	{ SIGHT_JOB_RUNNING, SITE_RECORD, "drm_run_job", { RECORDED_JOB } },
	{ SIGHT_JOB_DONE, SITE_TRACEPOINT, "drm_sched_job_done", { FENCE } },
	{ SIGHT_JOB_DONE, SITE_TRACEPOINT, "drm_sched_process_job", { FENCE } },
	{ SIGHT_JOB_DONE, SITE_RECORD, "drm_sched_job_done", { RECORDED_FENCE } },
	{ SIGHT_JOB_DONE, SITE_RECORD, "drm_sched_process_job", { RECORDED_FENCE } },

	{ SIGHT_COPY, SITE_FUNCTION, "amdgpu_copy_buffer", {
		[VALUE_FIRST] = "src_offset", [VALUE_SECOND] = "dst_offset", [VALUE_BYTES] = "byte_count",
		[VALUE_PCI] = PCI_OF("adev") "|" PCI_OF("ring.adev"), CALLER } },
	{ SIGHT_MOVE, SITE_TRACEPOINT, "amdgpu_bo_move", {
		[VALUE_FROM] = "old_placement", [VALUE_TO] = "new_placement",
		[VALUE_BYTES] = "bo.tbo.base.size", [VALUE_PCI] = PCI_OF("bo.tbo.base.dev"), CALLER } },
	{ SIGHT_MOVE, SITE_RECORD, "amdgpu_bo_move", {
		[VALUE_FROM] = "old_placement", [VALUE_TO] = "new_placement", [VALUE_BYTES] = "bo_size",
		CALLER } },

	{ SIGHT_QUEUE_CREATED, SITE_FUNCTION, "pqm_create_queue", {
		GPU, [VALUE_TGID] = "pqm.process.lead_thread.tgid", [VALUE_CHOICE] = "properties.type",
		[VALUE_FIRST] = "properties.queue_address", [VALUE_BYTES] = "properties.queue_size" } },
	{ SIGHT_QUEUE_DESTROYED, SITE_FUNCTION, "pqm_destroy_queue", {
		[VALUE_TGID] = "pqm.process.lead_thread.tgid", [VALUE_SEQUENCE] = "qid" } },

	/* The driver calls these wrappers whether or not anybody reads SMI events. */
	{ SIGHT_EVICTED, SITE_FUNCTION, "kfd_smi_event_queue_eviction", { GPU, PROCESS, [VALUE_CHOICE] = "trigger" } },
	{ SIGHT_RESTORED, SITE_FUNCTION, "kfd_smi_event_queue_restore", { GPU, PROCESS } },
	{ SIGHT_RESTORE_PUT_OFF, SITE_FUNCTION, "kfd_smi_event_queue_restore_rescheduled", { [VALUE_TGID] = "mm.owner.tgid" } },
	{ SIGHT_RESTORE_CALLED, SITE_FUNCTION, "kfd_process_restore_queues", { [VALUE_TGID] = "p.lead_thread.tgid" } },
	{ SIGHT_RESTORE_RETURNED, SITE_RETURN, "kfd_process_restore_queues", { [VALUE_ERROR] = "result" } },
	{ SIGHT_MIGRATION_STARTED, SITE_FUNCTION, "kfd_smi_event_migration_start", { MIGRATION } },
	{ SIGHT_MIGRATION_ENDED, SITE_FUNCTION, "kfd_smi_event_migration_end", { MIGRATION, [VALUE_ERROR] = "?error_code" } },
	{ SIGHT_PAGING_STARTED, SITE_FUNCTION, "kfd_smi_event_page_fault_start", {
		GPU, PROCESS, [VALUE_FIRST] = "address", [VALUE_CHOICE] = "write_fault" } },
	{ SIGHT_PAGING_ENDED, SITE_FUNCTION, "kfd_smi_event_page_fault_end", {
		GPU, PROCESS, [VALUE_FIRST] = "address", [VALUE_CHOICE] = "migration" } },
	{ SIGHT_UNMAPPED, SITE_FUNCTION, "kfd_smi_event_unmap_from_gpu", {
		GPU, PROCESS, [VALUE_FIRST] = "address", [VALUE_SECOND] = "last", [VALUE_CHOICE] = "trigger" } },

	{ SIGHT_TIMEOUT, SITE_FUNCTION, "amdgpu_job_timedout", { JOB("s_job") } },
	{ SIGHT_RECOVERY, SITE_FUNCTION, "amdgpu_device_gpu_recover", { [VALUE_PCI] = PCI_OF("adev") } },
	{ SIGHT_RESET, SITE_FUNCTION, "kfd_smi_event_update_gpu_reset", { GPU, [VALUE_CHOICE] = "post_reset" } },
	{ SIGHT_QUEUE_RESET, SITE_FUNCTION, "kfd_signal_reset_event", { GPU } },
	{ SIGHT_ECC, SITE_FUNCTION, "kgd2kfd_set_sram_ecc_flag", { [VALUE_PCI] = PCI_OF("kfd.adev") } },
	{ SIGHT_FATAL_ERROR, SITE_FUNCTION, "amdgpu_ras_global_ras_isr", { [VALUE_PCI] = PCI_OF("adev") } },
	{ SIGHT_POISON, SITE_FUNCTION, "kfd_signal_poison_consumed_event", {
		GPU, [VALUE_PASID] = "pasid", [VALUE_DEVICE] = "dev.adev", PASID_OWNER } },
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */
/* clang-format on */

const size_t hook_row_count = ARRAY_SIZE(hook_rows);

const char *sight_name(enum sight sight)
{
	static const char *const names[SIGHTS] = {
		[SIGHT_INTERRUPT] = "fault interrupts",
		[SIGHT_FAULT_STATUS] = "faulting blocks",
		[SIGHT_PASID_TAKEN] = "new PASIDs",
		[SIGHT_PASID_FREED] = "freed PASIDs",
		[SIGHT_JOB_QUEUED] = "queued jobs",
		[SIGHT_JOB_RUNNING] = "running jobs",
		[SIGHT_JOB_DONE] = "finished jobs",
		[SIGHT_COPY] = "driver copies",
		[SIGHT_MOVE] = "buffer moves",
		[SIGHT_QUEUE_CREATED] = "new queues",
		[SIGHT_QUEUE_DESTROYED] = "destroyed queues",
		[SIGHT_EVICTED] = "evictions",
		[SIGHT_RESTORED] = "restores",
		[SIGHT_RESTORE_CALLED] = "attempts to restore",
		[SIGHT_RESTORE_RETURNED] = "failed restores",
		[SIGHT_RESTORE_PUT_OFF] = "postponed restores",
		[SIGHT_MIGRATION_STARTED] = "starts of migrations",
		[SIGHT_MIGRATION_ENDED] = "ends of migrations",
		[SIGHT_PAGING_STARTED] = "starts of paging",
		[SIGHT_PAGING_ENDED] = "ends of paging",
		[SIGHT_UNMAPPED] = "unmaps",
		[SIGHT_TIMEOUT] = "ring timeouts",
		[SIGHT_RECOVERY] = "recoveries",
		[SIGHT_RESET] = "GPU resets",
		[SIGHT_QUEUE_RESET] = "queue resets",
		[SIGHT_ECC] = "ECC errors",
		[SIGHT_FATAL_ERROR] = "fatal hardware errors",
		[SIGHT_POISON] = "poison",
	};

	return names[sight];
}
