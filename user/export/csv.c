// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The CSV files of rocprofv3. Documentation/csv.md says what each column holds. */
#include "export/csv_cell.h"
#include "export/csv_file.h"
#include "export/csv_owner.h"
#include "export/csv_stats.h"
#include "export/export.h"

/* Scripts look for a prefix, and with this one no file of rocprofv3's own is ever replaced. */
#define KERNEL_TRACE	     "gputrace_kernel_trace.csv"
#define KERNEL_STATS	     "gputrace_kernel_stats.csv"
#define PARTIAL_KERNEL_STATS "gputrace_partial_kernel_stats.csv"
#define COPY_TRACE	     "gputrace_memory_copy_trace.csv"
#define COPY_STATS	     "gputrace_memory_copy_stats.csv"
#define PARTIAL_COPY_STATS   "gputrace_partial_memory_copy_stats.csv"

#define KERNEL_COLUMNS                                                                         \
	"Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,"        \
	"Correlation_Id,Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count," \
	"Accum_VGPR_Count,SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,"      \
	"Grid_Size_X,Grid_Size_Y,Grid_Size_Z,Timing"
#define COPY_COLUMNS                                                                    \
	"Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id," \
	"Start_Timestamp,End_Timestamp,Timing"

#define LDS_BLOCK 512ULL

static const struct csv_subject kernel_subject = { "dispatch", "dispatches", KERNEL_STATS,
						   PARTIAL_KERNEL_STATS };
static const struct csv_subject copy_subject = { "copy", "copies", COPY_STATS, PARTIAL_COPY_STATS };

/* What is worked out once for a kernel, or for the direction of a channel */
struct title {
	struct csv_tally *tally;
	bool tally_sought;
	bool examined;
	bool is_plain;
};

/* The rows of one kind of work */
struct sheet {
	struct csv_file file;
	struct csv_stats *stats;
	GArray *titles; /* by the number of a kernel or channel in this trace */
};

struct csv {
	struct outdir *output;
	struct sheet kernels, copies;
	u64 last_dispatch, last_correlation;
	u64 kernel_base; /* keeps the ids of each trace's kernels apart */

	/* The files have rocprofv3's columns alone while all their rows are one process's. */
	bool shows_owners;
	u32 first_pid;
	u64 first_time;

	/* Of this trace */
	struct csv_owners owners;
	GArray *nodes; /* KFD's number for each GPU index, or 0 */
	bool has_one_cpu;
};

static void show_owners(struct csv *csv)
{
	u8 cells[CSV_OWNER_MAX];

	*csv_put_owner(cells, &csv->owners, csv->first_pid, csv->first_time) = '\0';
	csv->shows_owners = true;
	if (!csv_file_widen(&csv->kernels.file, CSV_OWNER_COLUMNS, (char *)cells))
		csv_file_widen(&csv->copies.file, CSV_OWNER_COLUMNS, (char *)cells);
}

/* NULL after an error */
static u8 *start_row(struct csv *csv, struct sheet *sheet, const struct event *event)
{
	if (!csv->last_correlation++) {
		csv->first_pid = event->pid;
		csv->first_time = event->work.interval.submit;
	}
	if (!csv->shows_owners && event->pid != csv->first_pid)
		show_owners(csv);
	return csv->output->error ? NULL : csv_file_start_row(&sheet->file);
}

static void end_row(struct csv *csv, struct sheet *sheet, const struct event *event, u8 *at)
{
	if (csv->shows_owners)
		at = csv_put_owner(at, &csv->owners, event->pid, event->work.interval.submit);
	csv_file_end_row(&sheet->file, csv_put_plain(at, timing_name(event->work.interval.timing)));
}

/* It is also what the statistics count the work under. */
static u8 *put_title(u8 *at, struct sheet *sheet, u32 number, const char *name,
		     const struct work *work)
{
	struct title *title;

	if (number >= sheet->titles->len)
		g_array_set_size(sheet->titles, number + 1);
	title = &g_array_index(sheet->titles, struct title, number);
	if (!title->examined) {
		g_autofree char *escaped = csv_escape(name ?: "");

		title->examined = true;
		title->is_plain = !g_strcmp0(escaped, name);
	}
	if (!title->tally_sought && work->interval.timing == TIMING_EXACT) {
		title->tally_sought = true;
		title->tally = csv_stats_find(sheet->stats, name);
	}
	csv_stats_add(sheet->stats, title->tally, work);
	return title->is_plain ? csv_put_plain(at, name) : csv_put_text(at, name);
}

static u8 *put_agent_if(u8 *at, bool known, u32 node)
{
	struct json_line cell = { at };

	if (known) {
		json_put(&cell, "\"Agent ");
		json_put_decimal(&cell, node);
		json_put(&cell, "\"");
	}
	json_put(&cell, ",");
	return cell.end;
}

static u8 *put_gpu_agent(u8 *at, const struct csv *csv, int gpu)
{
	u32 node = (u32)gpu < csv->nodes->len ? g_array_index(csv->nodes, u32, gpu) : 0;

	return put_agent_if(at, node, node);
}

/* A trace does not say which CPU's memory it was. */
static u8 *put_memory_agent(u8 *at, const struct csv *csv, struct channel_end end)
{
	if (end.kind == MEMORY_SYSTEM)
		return put_agent_if(at, csv->has_one_cpu, 0);
	return put_gpu_agent(at, csv, end.gpu);
}

/* HIP's streams do not reach the runtime that is traced. */
static u8 *put_stream(u8 *at)
{
	return csv_put_plain(at, NULL);
}

static u8 *put_times(u8 *at, const struct interval *interval)
{
	bool ran = interval->timing != TIMING_UNKNOWN;

	at = csv_put_number_if(at, ran, interval->start);
	return csv_put_number_if(at, ran, interval->start + csv_duration(interval));
}

static u8 *put_resources(u8 *at, const struct queued *queued)
{
	const struct registers *registers = queued->registers ?: &(struct registers){ 0 };
	const struct launch *launch = queued->launch;

	at = csv_put_number(at, (launch->group_bytes + LDS_BLOCK - 1) / LDS_BLOCK * LDS_BLOCK);
	at = csv_put_number(at, launch->private_bytes);
	at = csv_put_nonzero(at, registers->vgprs);
	at = csv_put_number_if(at, registers->vgprs, registers->accum_vgprs);
	at = csv_put_number_if(at, registers->vgprs, registers->sgprs);
	for (int axis = 0; axis < 3; axis++)
		at = csv_put_number(at, launch->workgroup[axis]);
	for (int axis = 0; axis < 3; axis++)
		at = csv_put_number(at, launch->grid[axis]);
	return at;
}

static void write_dispatch(struct csv *csv, const struct event *event)
{
	const struct queued *queued = event->work.queued;
	u8 *at = start_row(csv, &csv->kernels, event);

	if (!at)
		return;
	at = csv_put_plain(at, "KERNEL_DISPATCH");
	at = put_gpu_agent(at, csv, event->gpu);
	at = csv_put_nonzero(at, queued->queue);
	at = put_stream(at);
	at = csv_put_nonzero(at, event->tid);
	at = csv_put_number(at, ++csv->last_dispatch);
	at = csv_put_number_if(at, queued->kernel_number, csv->kernel_base + queued->kernel_number);
	at = put_title(at, &csv->kernels, queued->kernel_number, queued->kernel, &event->work);
	at = csv_put_number(at, csv->last_correlation);
	at = put_times(at, &event->work.interval);
	end_row(csv, &csv->kernels, event, put_resources(at, queued));
}

static const char *direction_of(const struct channel *channel)
{
	static const char *const names[2][2] = {
		{ "MEMORY_COPY_HOST_TO_HOST", "MEMORY_COPY_HOST_TO_DEVICE" },
		{ "MEMORY_COPY_DEVICE_TO_HOST", "MEMORY_COPY_DEVICE_TO_DEVICE" },
	};

	if (!channel->direction)
		return NULL;
	return names[channel->src.kind == MEMORY_VRAM][channel->dst.kind == MEMORY_VRAM];
}

static void write_copy(struct csv *csv, const struct event *event)
{
	const struct channel *channel = event->work.moved->channel;
	u8 *at = start_row(csv, &csv->copies, event);

	if (!at)
		return;
	at = csv_put_plain(at, "MEMORY_COPY");
	at = put_title(at, &csv->copies, channel->number, direction_of(channel), &event->work);
	at = put_stream(at);
	at = put_memory_agent(at, csv, channel->src);
	at = put_memory_agent(at, csv, channel->dst);
	at = csv_put_number(at, csv->last_correlation);
	end_row(csv, &csv->copies, event, put_times(at, &event->work.interval));
}

static void add_gpu(struct csv *csv, int gpu, u32 node)
{
	if (gpu == NO_GPU)
		return;
	if ((u32)gpu >= csv->nodes->len)
		g_array_set_size(csv->nodes, gpu + 1);
	g_array_index(csv->nodes, u32, gpu) = node;
	/* KFD numbers the CPUs first. */
	csv->has_one_cpu |= node == 1;
}

static void csv_write(void *exporter, const struct event *event)
{
	struct csv *csv = exporter;

	if (event->type == EVENT_DISPATCH)
		write_dispatch(csv, event);
	else if (event->type == EVENT_COPY)
		write_copy(csv, event);
	else if (event->type == EVENT_GPU)
		add_gpu(csv, event->gpu, event->record->gpu.kfd_node);
	else if (event->type == EVENT_SESSION)
		csv_owners_add_session(&csv->owners, event->record);
	else if (event->type == EVENT_PROCESS)
		csv_owners_add_process(&csv->owners, event->record);
}

static void csv_next_trace(void *exporter, const struct origin *origin)
{
	struct csv *csv = exporter;

	csv->kernel_base += MAX(csv->kernels.titles->len, 1) - 1;
	g_array_set_size(csv->kernels.titles, 0);
	g_array_set_size(csv->copies.titles, 0);
	g_array_set_size(csv->nodes, 0);
	csv->has_one_cpu = false;
	csv_owners_clear(&csv->owners);
	csv_owners_init(&csv->owners);
	if (origin->traces > 1 && !csv->shows_owners)
		show_owners(csv);
}

static void sheet_init(struct sheet *sheet, const struct csv_subject *subject)
{
	sheet->stats = csv_stats_new(subject);
	sheet->titles = g_array_new(false, true, sizeof(struct title));
}

static void sheet_finish(struct sheet *sheet, struct outdir *output)
{
	csv_file_close(&sheet->file);
	csv_stats_write(sheet->stats, output);
}

static void sheet_clear(struct sheet *sheet)
{
	csv_stats_free(sheet->stats);
	g_array_unref(sheet->titles);
}

static void *csv_open(struct outdir *output)
{
	struct csv *csv = g_new0(struct csv, 1);

	csv->output = output;
	csv->nodes = g_array_new(false, true, sizeof(u32));
	csv_owners_init(&csv->owners);
	sheet_init(&csv->kernels, &kernel_subject);
	sheet_init(&csv->copies, &copy_subject);
	csv_file_open(&csv->kernels.file, output, KERNEL_TRACE, KERNEL_COLUMNS);
	csv_file_open(&csv->copies.file, output, COPY_TRACE, COPY_COLUMNS);
	return csv;
}

static void csv_close(void *exporter)
{
	struct csv *csv = exporter;

	sheet_finish(&csv->kernels, csv->output);
	sheet_finish(&csv->copies, csv->output);
	if (!csv->output->error) {
		csv_stats_warn(csv->kernels.stats);
		csv_stats_warn(csv->copies.stats);
	}
	sheet_clear(&csv->kernels);
	sheet_clear(&csv->copies);
	csv_owners_clear(&csv->owners);
	g_array_unref(csv->nodes);
	g_free(csv);
}

const struct export_format csv_format = {
	.name = "csv",
	.extension = ".csv",
	.summary = "A directory of tables, as rocprofv3 writes them",
	.contents = (const char *const[]){ KERNEL_TRACE, KERNEL_STATS, PARTIAL_KERNEL_STATS,
					   COPY_TRACE, COPY_STATS, PARTIAL_COPY_STATS, NULL },
	.signature = "\"",
	.open_directory = csv_open,
	.next_trace = csv_next_trace,
	.write = csv_write,
	.close = csv_close,
};
