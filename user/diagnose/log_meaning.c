// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Makes an incident of a message, and says what its fields mean. */
#include <string.h>

#include "diagnose/log_message.h"
#include "trace/snapshot.h"

#define STATUS_MORE_FAULTS   (1U << 0)
#define STATUS_MAPPING_ERROR (1U << 8)
#define STATUS_WRITE	     (1U << 18)

struct term {
	const char *start;
	const char *meaning;
};

static const struct {
	const char *name;
	enum incident_kind kind;
	const char *title;
} kinds[INCIDENT_MESSAGES] = {
	[MESSAGE_HIP_FAULT] = { "clr_fault", INCIDENT_VM_FAULT, NULL },
	[MESSAGE_ROCR_FAULT] = { "rocr_fault", INCIDENT_VM_FAULT, NULL },
	[MESSAGE_OPENMP_FAULT] = { "omp_fault", INCIDENT_VM_FAULT, NULL },
	[MESSAGE_KERNEL_FAULT] = { "kernel_fault", INCIDENT_VM_FAULT, NULL },
	[MESSAGE_ROCR_CRITICAL] = { "rocr_critical", INCIDENT_VM_FAULT, "critical memory error" },
	[MESSAGE_HW_EXCEPTION] = { "hw_exception", INCIDENT_RESET, "hardware exception" },
	[MESSAGE_QUEUE_ERROR] = { "queue_error", INCIDENT_QUEUE_ERROR, NULL },
	[MESSAGE_RING_TIMEOUT] = { "ring_timeout", INCIDENT_HANG, "ring timeout" },
	[MESSAGE_HEADLINE] = { "headline", INCIDENT_VM_FAULT, NULL },
};

static const struct queue_error {
	u32 code;
	const char *name;
	const char *title;
	const char *meaning;
} queue_errors[] = {
	{ 0x29, "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION", "aperture violation",
	  "a kernel used an address outside every legal range" },
	{ 0x2a, "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION", "illegal instruction",
	  "the GPU ran something that is not code for it" },
	{ 0x2b, "HSA_STATUS_ERROR_MEMORY_FAULT", "memory fault",
	  "a kernel used an address that it may not access" },
	{ 0x1008, "HSA_STATUS_ERROR_OUT_OF_RESOURCES", "out of resources",
	  "the runtime could not get what a launch needs, such as scratch memory" },
	{ 0x1009, "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT", "invalid packet",
	  "the queue held a malformed packet" },
	{ 0x100f, "HSA_STATUS_ERROR_INVALID_ISA", "invalid ISA",
	  "the code or its launch does not suit this GPU" },
	{ 0x1016, "HSA_STATUS_ERROR_EXCEPTION", "trap",
	  "a kernel trapped, as a failed assert or abort() does" },
};

static const struct term reasons[] = {
	{ "Unknown", "the driver set no flag, which is common and rules nothing out" },
	{ "Page not present", "the GPU had no usable mapping of the page" },
	{ "Write access", "the access was a write; the page may as well be unmapped as read-only" },
	{ "Execute access", "the GPU fetched an instruction from a page that holds no code" },
	{ "Host access only", "the page is for the CPU only" },
	{ "DRAM ECC", "a hardware error in the GPU's memory" },
	{ "SRAM ECC", "a hardware error in the GPU's on-chip memory" },
	{ "ECC", "a hardware memory error" },
	{ "Generic hang", "the driver reset the GPU after a hang" },
	{ "GPU Hang", "the driver reset the GPU or a queue after a hang" },
	{ "Memory in use", "the runtime could not free memory that was still in use" },
	{},
};

static const struct term hubs[] = {
	{ "gfxhub", "the address translation that kernels use" },
	{ "mmhub", "the address translation of video engines and, on gfx9, copy engines" },
	{},
};

static const struct term retries[] = {
	{ "retry", "the GPU could try again (XNACK), and the driver did not supply the page" },
	{ "no-retry", "the access failed for good" },
	{},
};

static const struct term clients[] = {
	{ "TCP", "a kernel's vector load or store" },
	{ "SQC (inst)", "an instruction fetch" },
	{ "SQC (data)", "a kernel's scalar load, as of an argument or constant" },
	{ "SDMA", "a copy engine" },
	{ "CP", "the command processor, which reads queues and signals" },
	{ "RLC", "the GPU's power and context firmware" },
	{},
};

static const struct term directions[] = { { "0", "a read" }, { "1", "a write" }, {} };

/* The facts, in the order shown. Most of those with no meaning are shown only under -v. */
static const struct {
	enum field field;
	const char *key;
	const char *meaning;
	const struct term *terms;
} facts[] = {
	{ FIELD_NODE, "node", NULL, NULL },
	{ FIELD_GPU_INDEX, "gpu_index", NULL, NULL },
	{ FIELD_ADDRESS, "address", "the start of the 4 KiB page", NULL },
	{ FIELD_REASON, "reason", NULL, reasons },
	{ FIELD_CODE, "code", NULL, NULL },
	{ FIELD_KERNEL, "kernel", NULL, NULL },
	{ FIELD_WORK, "work", NULL, NULL },
	{ FIELD_ALLOCATION, "allocation", NULL, NULL },
	{ FIELD_AGENT, "agent", NULL, NULL },
	{ FIELD_QUEUE, "queue", NULL, NULL },
	{ FIELD_BDF, "bdf", NULL, NULL },
	{ FIELD_DIE, "die", NULL, NULL },
	{ FIELD_RING, "ring", "a queue of the driver's, whose job did not finish in time", NULL },
	{ FIELD_HUB, "hub", NULL, hubs },
	{ FIELD_RETRY, "retry", NULL, retries },
	{ FIELD_PASID, "pasid", NULL, NULL },
	{ FIELD_PROCESS, "process", NULL, NULL },
	{ FIELD_PID, "pid", NULL, NULL },
	{ FIELD_STATUS, "status", NULL, NULL },
	{ FIELD_CLIENT, "client", NULL, clients },
	{ FIELD_RW, "rw", NULL, directions },
	{ FIELD_MORE_FAULTS, "more_faults", NULL, NULL },
	{ FIELD_WALKER_ERROR, "walker_error", NULL, NULL },
	{ FIELD_PERMISSION_FAULTS, "permission_faults", NULL, NULL },
	{ FIELD_MAPPING_ERROR, "mapping_error", NULL, NULL },
	{ FIELD_RECOVERY, "recovery", NULL, NULL },
	{ FIELD_SUPPRESSED, "suppressed", "earlier faults that the kernel did not print", NULL },
	{ FIELD_LABEL, "label", NULL, NULL },
	{ FIELD_TIME, "time", NULL, NULL },
	{ FIELD_UPTIME, "uptime", "seconds since boot", NULL },
};

const char *message_kind_name(enum message_kind kind)
{
	return kinds[kind].name;
}

enum incident_kind message_incident_kind(const struct message *message)
{
	if (!g_strcmp0(message->fields[FIELD_HEADLINE], "Queue error"))
		return INCIDENT_QUEUE_ERROR;
	if (!g_strcmp0(message->fields[FIELD_HEADLINE], "GPU hang"))
		return INCIDENT_HANG;
	return kinds[message->kind].kind;
}

static const struct queue_error *queue_error_titled(const char *title)
{
	for (size_t i = 0; title && i < ARRAY_SIZE(queue_errors); i++)
		if (strstr(title, queue_errors[i].title))
			return &queue_errors[i];
	return NULL;
}

bool queue_errors_differ(const char *title, const char *other)
{
	const struct queue_error *first = queue_error_titled(title);
	const struct queue_error *second = queue_error_titled(other);

	return first && second && first != second;
}

static s64 number_in(const struct message *message, enum field field, int base)
{
	const char *text = message->fields[field];

	return text ? (s64)g_ascii_strtoull(text, NULL, base) : NOT_KNOWN;
}

static const struct queue_error *queue_error_of(const struct message *message)
{
	for (size_t i = 0; i < ARRAY_SIZE(queue_errors); i++)
		if (number_in(message, FIELD_CODE, 16) == queue_errors[i].code ||
		    !g_strcmp0(message->fields[FIELD_REASON], queue_errors[i].name))
			return &queue_errors[i];
	return NULL;
}

static bool is_driver_context(const struct message *message)
{
	return !number_in(message, FIELD_VMID, 10) && !number_in(message, FIELD_PASID, 10);
}

static const char *look_up(const struct term *terms, const char *text)
{
	for (; terms && terms->start; terms++)
		if (g_str_has_prefix(text, terms->start))
			return terms->meaning;
	return NULL;
}

static const char *meaning_of(const struct message *message, size_t fact)
{
	const struct queue_error *error = queue_error_of(message);
	enum field field = facts[fact].field;

	/* The status's own meaning says that it is not valid, or else which way the access went. */
	if (field > FIELD_STATUS && message->fields[FIELD_STATUS] &&
	    (!message_has_valid_status(message) ||
	     (field == FIELD_RW && !message->fields[FIELD_STATUS_WIDE])))
		return NULL;
	if (field == FIELD_UPTIME && message->fields[FIELD_TIME])
		return NULL;
	if (field == FIELD_CODE && !error && !message->fields[FIELD_REASON])
		return "the runtime's status";
	if (field == FIELD_ADDRESS &&
	    (message->kind == MESSAGE_ROCR_CRITICAL || message->fields[FIELD_INEXACT]))
		return NULL;
	if (field == FIELD_PASID && is_driver_context(message))
		return "the driver's own address space, not a process's";
	if (error && field == (message->fields[FIELD_REASON] ? FIELD_REASON : FIELD_CODE))
		return error->meaning;
	return look_up(facts[fact].terms, message->fields[field]) ?: facts[fact].meaning;
}

static void add_status(struct incident *incident, const struct message *message)
{
	u32 status = number_in(message, FIELD_STATUS, 16);
	bool valid = message_has_valid_status(message);
	g_autofree char *meaning = NULL;

	/* The wide register has more than one layout, and the log does not say which. */
	if (!valid)
		meaning = g_strdup("not valid, so it says nothing of the client or direction");
	else if (!message->fields[FIELD_STATUS_WIDE])
		meaning = g_strconcat(status & STATUS_WRITE ? "a write" : "a read",
				      status & STATUS_MAPPING_ERROR ? ", with a mapping error" : "",
				      status & STATUS_MORE_FAULTS ? "; more faults followed" : "",
				      NULL);
	incident_add_fact(incident, "status", message->fields[FIELD_STATUS], meaning);
	incident_add_fact(incident, "status_valid", valid ? "yes" : "no", NULL);
}

/* A time without a zone could be any of a day's, and stays a fact as printed. */
static s64 realtime_of(const char *text)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
	size_t digits = strspn(text, "0123456789");
	s64 microseconds = NOT_KNOWN;

	if (time)
		microseconds = g_date_time_to_unix(time) * G_USEC_PER_SEC +
			       g_date_time_get_microsecond(time);
	else if (digits == 16 && !text[digits]) /* journalctl -o json */
		microseconds = g_ascii_strtoll(text, NULL, 10);
	else if (digits == 10 && text[digits] == '.') /* journalctl -o short-unix */
		microseconds = g_ascii_strtod(text, NULL) * G_USEC_PER_SEC;
	if (microseconds < 0 || microseconds > G_MAXINT64 / (s64)NSEC_PER_USEC)
		return NOT_KNOWN;
	return microseconds * NSEC_PER_USEC;
}

static void judge(struct incident *incident, const struct message *message)
{
	const struct queue_error *error = queue_error_of(message);
	const char *reason = message->fields[FIELD_REASON] ?: "";
	const char *title = error ? error->title : kinds[message->kind].title;

	if (strstr(reason, "ECC")) {
		title = "ECC error";
		incident->cause = CAUSE_HARDWARE;
		incident->confidence = CONFIDENCE_LIKELY;
		incident_add_note(
			incident,
			"The GPU's memory failed, not the application. Tell the machine's administrator, and run on another GPU.");
	} else if (!title && strstr(reason, "hang")) {
		title = "hang recovery";
	}
	incident->title = g_strdup(title);
	/* The lost end may have told of an ECC error, or of the driver's own address space. */
	if ((message->unfinished && message->kind != MESSAGE_HIP_FAULT) ||
	    (*reason && !look_up(reasons, reason)))
		return;
	if (!title && incident->has_address && incident->address < GPU_PAGE_BYTES &&
	    !is_driver_context(message)) {
		incident->cause = CAUSE_NULL_POINTER;
		incident->confidence = CONFIDENCE_LIKELY;
	}
}

static void name_kernel(struct incident *incident, const struct message *message)
{
	struct candidate *candidate = incident_add_candidate(incident, WORK_DISPATCH);

	candidate->kernel = g_strdup(message->fields[FIELD_KERNEL]);
	candidate->evidence = g_strdup("HIP named it; other work may have been running too");
}

static void name_work(struct incident *incident, const char *work)
{
	bool is_barrier = g_regex_match_simple("^an? (barrier|SDMA)", work, G_REGEX_RAW, 0);
	bool is_copy = g_regex_match_simple("^(SDMA|HIP's) ", work, G_REGEX_RAW, 0);
	enum work_type type = is_barrier ? WORK_BARRIER : is_copy ? WORK_COPY : WORK_DISPATCH;
	struct candidate *candidate = incident_add_candidate(incident, type);

	if (type != WORK_DISPATCH)
		candidate->action = g_strdup(work);
	else if (!g_str_has_prefix(work, "a kernel "))
		candidate->kernel = g_strdup(work);
	candidate->evidence = g_strdup("'gputrace record' ranked it first");
}

struct incident *message_to_incident(const struct message *message)
{
	struct incident *incident = incident_new(message_incident_kind(message));
	char *const *fields = message->fields;

	incident->count = message->count;
	incident->process = g_strdup(fields[FIELD_PROCESS]);
	incident->host = g_strdup(fields[FIELD_HOST]);
	incident->pci = g_strdup(fields[FIELD_BDF]);
	/* The driver prints pid 0 once the process has gone. */
	incident->pid = number_in(message, FIELD_PID, 10) ?: NOT_KNOWN;
	incident->rank = number_in(message, FIELD_RANK, 10);
	incident->hip_device = number_in(message, FIELD_GPU_INDEX, 10);
	incident->kfd_node = number_in(message, FIELD_NODE, 10);
	incident->has_address = fields[FIELD_ADDRESS];
	if (incident->has_address)
		incident->address = number_in(message, FIELD_ADDRESS, 16);
	if (fields[FIELD_TIME])
		incident->realtime_ns = realtime_of(fields[FIELD_TIME]);
	if (fields[FIELD_KERNEL])
		name_kernel(incident, message);
	if (fields[FIELD_WORK])
		name_work(incident, fields[FIELD_WORK]);
	judge(incident, message);
	if (fields[FIELD_INEXACT])
		incident_add_note(incident, "The runtime says that the address may not be exact.");
	if (message_looks_cut(message))
		incident_add_note(
			incident,
			"A line looks cut or wrapped, so some of it is left out. Give the log as it was written, not a terminal's copy.");

	incident_add_fact(incident, "kind", message_kind_name(message->kind), NULL);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		const char *value = fields[facts[i].field];

		if (value && facts[i].field == FIELD_STATUS)
			add_status(incident, message);
		else if (value)
			incident_add_fact(incident, facts[i].key, value, meaning_of(message, i));
	}
	return incident;
}
