// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/ring.h"
#include "daemon/answer.h"
#include "daemon/errand.h"
#include "util/clock.h"

#define RECENT_INCIDENTS 10

struct view {
	struct daemon *daemon;
	struct selection selection;
	GArray *gpus;
	json_object *answer;
};

static void put_text(json_object *object, const char *key, const char *text)
{
	g_autofree char *valid = text && *text ? g_utf8_make_valid(text, -1) : NULL;

	json_object_object_add(object, key, valid ? json_object_new_string(valid) : NULL);
}

static void put_number(json_object *object, const char *key, u64 number)
{
	json_object_object_add(object, key, json_object_new_uint64(number));
}

static json_object *add_list(json_object *object, const char *key)
{
	json_object *list = json_object_new_array();

	json_object_object_add(object, key, list);
	return list;
}

static json_object *add_item(json_object *list)
{
	json_object *item = json_object_new_object();

	json_object_array_add(list, item);
	return item;
}

static const char *level_name(enum level level)
{
	return level == LEVEL_FAULTS ? "faults" : "timeline";
}

static void describe_gpu(json_object *item, const struct gpu_figures *gpu)
{
	put_number(item, "gpu", gpu->index);
	put_text(item, "pci", gpu->pci);
	put_text(item, "arch", gpu->arch);
	put_number(item, "vram_bytes", gpu->vram_bytes);
	put_number(item, "buffer_bytes", gpu->buffer_bytes);
	put_number(item, "dispatches", gpu->dispatches);
	put_number(item, "faults", gpu->faults);
	put_number(item, "stalled_queues", gpu->stalled_queues);
}

static void describe_queue(const struct view *view, json_object *item, const struct ring *ring)
{
	json_object_object_add(item, "gpu", NULL);
	for (u32 i = 0; i < view->gpus->len; i++)
		if (g_array_index(view->gpus, struct gpu_figures, i).gpu == ring->place.gpu)
			put_number(item, "gpu",
				   g_array_index(view->gpus, struct gpu_figures, i).index);
	put_text(item, "engine", ring->place.sdma_bytes ? "sdma" : "aql");
	put_number(item, "pending", ring->pending);
	put_number(item, "stalled_ns", ring_stalled_ns(ring));
}

static void describe_process(const struct view *view, json_object *item, struct process *process,
			     const struct tenant *tenant)
{
	g_autoptr(GList) rings = rings_list(process);
	json_object *queues;

	put_number(item, "pid", process->identity.pid);
	put_text(item, "process", process->identity.name);
	put_text(item, "user", tenant->user);
	put_text(item, "job", tenant->job);
	put_text(item, "rank", tenant->rank);
	put_text(item, "pod", tenant->pod);
	put_text(item, "namespace", tenant->namespace);
	put_text(item, "container", tenant->container);
	put_text(item, "level", level_name(process->level));
	put_number(item, "buffer_bytes", metrics_process_bytes(view->daemon->metrics, process->id));
	put_number(item, "dispatches", process->packets);
	queues = add_list(item, "queues");
	for (GList *link = rings; link; link = link->next)
		describe_queue(view, add_item(queues), link->data);
}

static void describe_node(void *context)
{
	struct view *view = context;
	struct decoder *decoder = capture_decoder(view->daemon->capture);
	json_object *list;

	put_text(view->answer, "host", g_get_host_name());
	put_text(view->answer, "level", level_name(decoder->level));
	put_number(view->answer, "time_ns", decoder->rings_polled);
	view->gpus = metrics_gpus(view->daemon->metrics);
	list = add_list(view->answer, "gpus");
	for (u32 i = 0; i < view->gpus->len; i++)
		describe_gpu(add_item(list), &g_array_index(view->gpus, struct gpu_figures, i));
	list = add_list(view->answer, "processes");
	for (GList *link = decoder->gpu_processes.head; link; link = link->next) {
		struct process *process = link->data;
		struct census_entry *entry = census_find(view->daemon->census, process->id);

		if (census_is_selected(entry, &view->selection))
			describe_process(view, add_item(list), process, &entry->tenant);
	}
	g_array_unref(view->gpus);
}

void answer_top(struct daemon *daemon, struct client *client)
{
	struct view view = { daemon,
			     { .reader = client->uid },
			     .answer = json_object_new_object() };

	errands_ask(daemon->errands, describe_node, &view);
	json_object_object_add(view.answer, "incidents",
			       store_list(daemon->store, client->uid, NULL, RECENT_INCIDENTS));
	client_answer(client, view.answer);
}
