// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

#include "capture/agent_setup.h"
#include "capture/agents.h"
#include "capture/resident.h"
#include "capture/replacements.h"
#include "capture/strays.h"
#include "util/clock.h"
#include "util/invoker.h"
#include "util/log.h"
#include "util/parcel.h"
#include "util/proc.h"

#define CALLERS_MAX 256
/* An agent speaks as soon as it connects, so few are ever silent. */
#define SILENT_MAX	   (CALLERS_MAX / 2)
#define SILENT_PER_PROCESS 16
/* For how many rounds on end new callers may hold up the rest */
#define CALLING_ROUNDS_MAX 16
#define RESIDENTS_MAX	   4096
#define COMPLAINTS_MAX	   128
#define CALLER_WAIT_NS	   (10 * NSEC_PER_SEC)
#define ROLL_CALL_NS	   (10 * NSEC_PER_MSEC)

/* A connection whose message has not been read */
struct caller {
	int socket;
	struct ucred peer;
	u64 since;
};

struct agents {
	struct source source; /* first, so that its callbacks can find the rest */
	const struct capture_options *options;
	bool beside_bpf;
	struct agent_setup setup;
	struct replacements *replacements; /* or NULL */
	struct strays *strays;
	struct decoder *decoder;
	GArray *callers;
	GHashTable *residents; /* by pid */
	u64 roll_called;
	u32 calling_rounds;
	u32 complaints;
	int expected_signal;
};

static struct resident *resident_of_epoch(struct agents *agents, u64 epoch)
{
	GHashTableIter each;
	struct resident *resident;

	g_hash_table_iter_init(&each, agents->residents);
	while (g_hash_table_iter_next(&each, NULL, (void **)&resident))
		if (resident->process->identity.event.time == epoch)
			return resident;
	return NULL;
}

static void inspect(struct source *source, struct process *process, u32 detail)
{
}

static void forget(struct source *source, struct process *process)
{
	if (process->source_data)
		g_hash_table_remove(((struct agents *)source)->residents,
				    as_key(process->identity.pid));
}

static void set_plain(struct source *source, u64 epoch, u64 kernel_object, bool plain)
{
	struct resident *resident = resident_of_epoch((struct agents *)source, epoch);

	if (resident)
		resident->channel.shared
			->plain_kernels[hash_bits(kernel_object, PLAIN_KERNEL_BITS)] =
			plain ? kernel_object : 0;
}

/* The agent sees every ring being made. */
static void set_ring(struct source *source, u64 epoch, u32 slot, const struct ring_place *place)
{
}

static void flush(struct source *source, struct process *process, const struct event *end)
{
	bool exited = end->kind == EVENT_EXIT && end->detail != EXIT_BY_EXEC;
	int signal = exited && WIFSIGNALED(end->detail) ? WTERMSIG(end->detail) : 0;

	if (exited && end->detail == EXIT_UNSEEN)
		signal = ((struct agents *)source)->expected_signal;
	if (process->source_data)
		resident_flush(process->source_data, signal);
}

static void hang_up(void *caller)
{
	close(((struct caller *)caller)->socket);
}

int agents_open(const struct capture_options *options, bool beside_bpf, struct agents **opened)
{
	struct agents *agents = g_new0(struct agents, 1);
	int err;

	agents->source = (struct source){ inspect, forget, set_plain, set_ring, true, flush };
	agents->options = options;
	agents->beside_bpf = beside_bpf;
	agents->callers = g_array_new(false, false, sizeof(struct caller));
	g_array_set_clear_func(agents->callers, hang_up);
	agents->residents = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)resident_free);
	agents->strays = strays_new(options->launch->pid, &agents->setup);
	err = agent_setup_open(&agents->setup, options, beside_bpf ? 0 : resident_smi_mask());
	if (!err && options->replace_code)
		err = replacements_open(options->replace_code, &agents->replacements);
	if (err)
		agents_close(agents);
	else
		*opened = agents;
	return err;
}

char **agents_variables(const struct agents *agents)
{
	return agents->setup.variables;
}

struct source *agents_source(struct agents *agents)
{
	return &agents->source;
}

void agents_start(struct agents *agents, struct decoder *decoder)
{
	agents->decoder = decoder;
}

void agents_wait(struct agents *agents, int milliseconds)
{
	struct pollfd sockets[1 + CALLERS_MAX] = { { agents->setup.listener, POLLIN, 0 } };

	for (u32 i = 0; i < agents->callers->len; i++)
		sockets[1 + i] =
			(struct pollfd){ g_array_index(agents->callers, struct caller, i).socket,
					 POLLIN, 0 };
	poll(sockets, 1 + agents->callers->len, milliseconds);
}

static void end_if_gone(struct agents *agents, struct resident *resident)
{
	struct event end;

	if (!agents->beside_bpf && resident_has_ended(resident, agents->options->launch, &end))
		decoder_feed(agents->decoder, &end);
}

static int has_pid(void *tgid, void *process, void *pid)
{
	return ((struct process *)process)->identity.pid == GPOINTER_TO_UINT(pid);
}

static int welcome(struct agents *agents, const struct ucred *peer,
		   const struct agent_message *hello, int *descriptors)
{
	struct resident *resident = g_hash_table_lookup(agents->residents, as_key(peer->pid));
	struct process *process;
	struct channel channel;
	int err = channel_map(&channel, descriptors[0], agents->setup.ring_bytes);

	if (err)
		return err;
	if (!resident && g_hash_table_size(agents->residents) >= RESIDENTS_MAX) {
		channel_unmap(&channel);
		return -EUSERS;
	}
	/* It may have called exec. */
	if (resident)
		end_if_gone(agents, resident);
	process = g_hash_table_find(agents->decoder->processes, has_pid, as_key(peer->pid));
	if (!process && !agents->beside_bpf)
		process = resident_introduce(agents->decoder, peer->pid, peer->uid, peer->gid);
	if (!process || process->source_data) {
		channel_unmap(&channel);
		return process ? -EEXIST : -ESRCH;
	}
	g_hash_table_insert(agents->residents, as_key(peer->pid),
			    resident_new(process, hello, &channel, descriptors[1]));
	descriptors[1] = -1;
	return 0;
}

static void answer(struct agents *agents, const struct caller *caller,
		   const struct agent_message *message, int *descriptors)
{
	struct resident *resident =
		g_hash_table_lookup(agents->residents, as_key(caller->peer.pid));
	int err = message->version == AGENT_VERSION ? 0 : -EPROTO;

	if (!err && message->purpose == AGENT_HELLO) {
		err = welcome(agents, &caller->peer, message, descriptors);
	} else if (!err && resident && message->purpose == AGENT_SMI) {
		resident_add_smi(resident, message->smi_gpu, descriptors[0]);
		descriptors[0] = -1;
	} else if (!err && resident && message->purpose == AGENT_CODE && agents->replacements) {
		replacements_answer(agents->replacements, resident->process, message,
				    caller->socket);
	}
	if (err && agents->complaints == COMPLAINTS_MAX) {
		decoder_count_lost(agents->decoder, "budget", 1);
	} else if (err) {
		g_autofree char *detail = g_strdup_printf(
			"cannot serve that of pid %d (%s), so it will go unseen; check ulimit -n and -v, and that one gputrace records it",
			caller->peer.pid, g_strerror(-err));

		agents->complaints++;
		decoder_report_gap(agents->decoder, NULL, "agent", detail);
	}
}

/* The callers before that one are all silent too. */
static bool may_stay_silent(const struct agents *agents, u32 position)
{
	const struct caller *callers = (void *)agents->callers->data;
	u32 own = 0;

	for (u32 i = 0; i < position; i++)
		own += callers[i].peer.pid == callers[position].peer.pid;
	return position < SILENT_MAX && own < SILENT_PER_PROCESS &&
	       now_ns() - callers[position].since <= CALLER_WAIT_NS;
}

/* Returns whether it is done with. */
static bool serve(struct agents *agents, u32 position)
{
	const struct caller *caller = &g_array_index(agents->callers, struct caller, position);
	int descriptors[AGENT_DESCRIPTORS_MAX];
	struct agent_message message = { 0 };
	ssize_t length = parcel_receive(caller->socket, &message, sizeof(message), descriptors,
					ARRAY_SIZE(descriptors));

	if (length == -EAGAIN)
		return !may_stay_silent(agents, position);
	if (length > 0)
		answer(agents, caller, &message, descriptors);
	for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++)
		if (descriptors[i] >= 0)
			close(descriptors[i]);
	return true;
}

/* Every user can see the socket's name. */
static bool is_ours(struct agents *agents, const struct ucred *peer)
{
	return peer->pid > 0 &&
	       (peer->uid == geteuid() ||
		(!geteuid() && (peer->uid == invoker_uid() ||
				proc_descends(peer->pid, agents->options->launch->pid))));
}

static void accept_callers(struct agents *agents)
{
	for (int i = agents->callers->len; i < CALLERS_MAX; i++) {
		struct caller caller = { .socket = accept4(agents->setup.listener, NULL, NULL,
							   SOCK_CLOEXEC | SOCK_NONBLOCK) };
		socklen_t size = sizeof(caller.peer);

		if (caller.socket < 0)
			return;
		caller.since = now_ns();
		if (!getsockopt(caller.socket, SOL_SOCKET, SO_PEERCRED, &caller.peer, &size) &&
		    is_ours(agents, &caller.peer))
			g_array_append_val(agents->callers, caller);
		else
			close(caller.socket);
	}
}

bool agents_drain(struct agents *agents)
{
	g_autoptr(GList) residents = NULL;
	bool complete = true, roll_call = now_ns() - agents->roll_called >= ROLL_CALL_NS;
	u32 silent;

	/* A caller is served a round after it came, when BPF has told of its process. */
	for (u32 i = 0; i < agents->callers->len;) {
		if (serve(agents, i))
			g_array_remove_index(agents->callers, i);
		else
			i++;
	}
	silent = agents->callers->len;
	accept_callers(agents);
	agents->calling_rounds = agents->callers->len > silent ? agents->calling_rounds + 1 : 0;
	residents = g_hash_table_get_values(agents->residents);
	for (GList *link = residents; link; link = link->next) {
		complete &= resident_drain(link->data, false);
		if (roll_call)
			end_if_gone(agents, link->data);
	}
	if (roll_call)
		agents->roll_called = now_ns();
	return complete && (!agents->calling_rounds || agents->calling_rounds > CALLING_ROUNDS_MAX);
}

static void keep_vigil(void *pid, void *resident, void *unused)
{
	resident_keep_vigil(resident);
}

void agents_tend(struct agents *agents)
{
	g_hash_table_foreach(agents->residents, keep_vigil, NULL);
	strays_look(agents->strays, agents->decoder, agents->residents);
}

void agents_expect_kill(struct agents *agents, int signal)
{
	agents->expected_signal = signal;
	agents->roll_called = 0;
}

void agents_stop(struct agents *agents)
{
	g_hash_table_remove_all(agents->residents);
	g_array_set_size(agents->callers, 0);
	agent_setup_close(&agents->setup);
	if (agents->replacements)
		replacements_warn_of_unused(agents->replacements);
}

void agents_close(struct agents *agents)
{
	agent_setup_close(&agents->setup);
	replacements_close(agents->replacements);
	strays_free(agents->strays);
	g_hash_table_unref(agents->residents);
	g_array_unref(agents->callers);
	g_free(agents);
}
