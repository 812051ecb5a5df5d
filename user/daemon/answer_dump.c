// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <unistd.h>

#include "capture/process.h"
#include "daemon/answer.h"
#include "daemon/errand.h"
#include "util/clock.h"

#define STACKS_MAX_NS (10 * NSEC_PER_SEC)

struct dump {
	struct daemon *daemon;
	struct client *client;
	struct selection selection;
	struct sieve_request request;
	u32 running;
	bool owes_stacks;
	int flight;
	sem_t lent;
};

static void visit_running(struct dump *dump,
			  void (*visit)(struct dump *dump, struct process *process))
{
	struct daemon *daemon = dump->daemon;

	for (GList *link = capture_decoder(daemon->capture)->gpu_processes.head; link;
	     link = link->next) {
		struct process *process = link->data;

		if (census_is_selected(census_find(daemon->census, process->id), &dump->selection))
			visit(dump, process);
	}
}

static void raise_process(struct dump *dump, struct process *process)
{
	capture_raise(dump->daemon->capture, process, dump);
	dump->running++;
}

static void hurry_process(struct dump *dump, struct process *process)
{
	capture_hurry(dump->daemon->capture, process);
}

/* These are errands. */

static void raise_running(void *context)
{
	struct dump *dump = context;

	dump->running = 0;
	if (now_ns() < dump->request.until)
		visit_running(dump, raise_process);
}

static void release(void *context)
{
	struct dump *dump = context;

	capture_release(dump->daemon->capture, dump);
}

static void select_processes(struct dump *dump)
{
	g_clear_pointer(&dump->request.processes, g_hash_table_unref);
	dump->request.processes =
		census_select(dump->daemon->census, &dump->selection, dump->request.from);
}

static void begin(void *context)
{
	struct dump *dump = context;
	const struct request *asked = &dump->client->request;
	u64 now = now_ns();

	if (asked->last_ns || asked->next_ns)
		dump->request.from = now - MIN(now, asked->last_ns);
	dump->request.until = now + asked->next_ns;
	select_processes(dump);
	visit_running(dump, hurry_process);
	if (!asked->next_ns)
		return;
	visit_running(dump, raise_process);
	/* Attaching takes a while, and is no part of the time that was asked for. */
	dump->request.until = now_ns() + asked->next_ns;
}

static void check_stacks(void *context)
{
	struct dump *dump = context;

	dump->owes_stacks = capture_status(dump->daemon->capture).owes_stacks;
}

static void take_flight(void *context, int fd)
{
	struct dump *dump = context;

	dump->flight = fd;
	sem_post(&dump->lent);
}

static void borrow_flight(void *context)
{
	struct dump *dump = context;

	select_processes(dump);
	trace_writer_lend(dump->daemon->writer, take_flight, dump);
}

static bool await_end(struct dump *dump)
{
	/* Each round also takes on the job's new processes. */
	while (dump->running && now_ns() < dump->request.until) {
		if (!client_stays(dump->client))
			return false;
		errands_ask(dump->daemon->errands, raise_running, dump);
		dump->running += !!dump->selection.job;
	}
	dump->request.until = MIN(dump->request.until, now_ns());
	return true;
}

static bool await_stacks(struct dump *dump)
{
	do {
		if (!client_stays(dump->client))
			return false;
		errands_ask(dump->daemon->errands, check_stacks, dump);
	} while (dump->owes_stacks && now_ns() < dump->request.until + STACKS_MAX_NS);
	return true;
}

static bool is_of_whole_node(const struct selection *selection)
{
	return !selection->reader && !selection->pid && !selection->job;
}

static void send_trace(struct dump *dump)
{
	sem_init(&dump->lent, 0, 0);
	errands_ask(dump->daemon->errands, borrow_flight, dump);
	TEMP_FAILURE_RETRY(sem_wait(&dump->lent));
	sem_destroy(&dump->lent);
	if (dump->flight < 0)
		return;
	if (is_of_whole_node(&dump->selection))
		g_clear_pointer(&dump->request.processes, g_hash_table_unref);
	trace_sieve(dump->flight, &dump->request, fcntl(dump->client->socket, F_DUPFD_CLOEXEC, 0));
	close(dump->flight);
}

void answer_dump(struct daemon *daemon, struct client *client)
{
	const struct request *asked = &client->request;
	struct dump dump = { daemon, client, .selection = { client->uid, asked->pid, asked->job } };
	bool wanted = false;
	u32 count;

	errands_ask(daemon->errands, begin, &dump);
	count = asked->next_ns ? dump.running : g_hash_table_size(dump.request.processes);
	if (!count && !is_of_whole_node(&dump.selection))
		client_refuse(client,
			      "no GPU process%s %s; 'gputrace top' lists those that are running",
			      client->uid ? " of yours" : "",
			      asked->next_ns ? "matches" : "in the recorded history matches");
	else if (!client_answer_with(client, "processes", json_object_new_int64(count)))
		wanted = await_end(&dump);
	if (asked->next_ns)
		errands_ask(daemon->errands, release, &dump);
	if (wanted && await_stacks(&dump))
		send_trace(&dump);
	g_clear_pointer(&dump.request.processes, g_hash_table_unref);
}
