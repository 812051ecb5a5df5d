// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/driver.h"
#include "capture/smi.h"
#include "util/clock.h"
#include "util/helper.h"

/* The driver's buffer is one of these sizes, and it drops a line that does not fit. */
#define SMALL_BUFFER_BYTES KiB
#define LARGE_BUFFER_BYTES (8 * KiB)
#define LINE_BYTES_MAX	   96

struct stream {
	u32 gpu;
	int fd;
	GString *text; /* that has no end of line yet */
};

struct smi {
	u64 sights;
	GArray *streams;
	const struct process *owner; /* that opened them, or NULL */
};

/* Whoever opens /dev/kfd is a KFD process until it exits, and that blocks a change of partitions.
 */
static int open_streams(int socket, int unused)
{
	int kfd = open("/dev/kfd", O_RDWR), failure = -errno;
	struct kfd_smi_arguments arguments;

	while (read(socket, &arguments.gpu, sizeof(arguments.gpu)) == sizeof(arguments.gpu)) {
		if (kfd < 0)
			helper_send_fd(socket, failure);
		else
			helper_send_fd(socket, ioctl(kfd, OPEN_SMI_EVENTS, &arguments) ?
						       -errno :
						       (int)arguments.fd);
	}
	return 0;
}

void smi_add(struct smi *smi, u32 gpu, int fd)
{
	struct stream stream = { gpu, fd, g_string_new(NULL) };

	g_array_append_val(smi->streams, stream);
}

static int add_stream(struct smi *smi, int socket, u32 gpu, struct bpf *bpf)
{
	u64 mask = smi_mask(smi->sights);
	int fd = write(socket, &gpu, sizeof(gpu)) < 0 ? -errno : helper_receive_fd(socket);

	if (fd < 0)
		return fd;
	smi_add(smi, gpu, fd);
	return write(fd, &mask, sizeof(mask)) < 0 ? -errno : bpf_wake_on(bpf, fd);
}

static void clear_stream(void *entry)
{
	struct stream *stream = entry;

	close(stream->fd);
	g_string_free(stream->text, true);
}

struct smi *smi_new(u64 sights, const struct process *owner)
{
	struct smi *smi = g_new(struct smi, 1);

	*smi = (struct smi){ sights, g_array_new(false, false, sizeof(struct stream)), owner };
	g_array_set_clear_func(smi->streams, clear_stream);
	return smi;
}

int smi_open(const struct topology *topology, u64 sights, struct bpf *bpf, struct smi **opened)
{
	int socket, err = topology->count ? 0 : -ENODEV;
	pid_t helper = err ?: helper_start("gputrace-smi", open_streams, -1, &socket);
	struct smi *smi;

	if (helper < 0)
		return helper;
	smi = smi_new(sights, NULL);
	for (u32 i = 0; !err && i < topology->count; i++)
		err = add_stream(smi, socket, topology->gpus[i].id, bpf);
	helper_stop(helper, socket);
	if (err)
		smi_close(smi);
	else
		*opened = smi;
	return err;
}

u32 smi_count_streams(const struct smi *smi)
{
	return smi->streams->len;
}

void smi_close(struct smi *smi)
{
	if (!smi)
		return;
	g_array_unref(smi->streams);
	g_free(smi);
}

/* Only an administrator is shown other processes. Its own may go by a pid that we do not know. */
static bool is_of_owner(const struct process *owner, u32 pid)
{
	return !(owner->user.capabilities & 1U << CAP_SYS_ADMIN) || pid == owner->identity.pid ||
	       pid == owner->identity.namespace_pid;
}

static void feed_line(struct smi *smi, struct decoder *decoder, u32 gpu, const char *line)
{
	struct hook_event event;
	int err = smi_parse(line, gpu, &event);

	decoder_count_lost(decoder, "smi", err == -EPROTO);
	if (err || !(smi->sights >> event.event.detail & 1))
		return;
	event.event.time = event.event.time ?: now_ns();
	if (smi->owner && !is_of_owner(smi->owner, event.values[VALUE_TGID]))
		return;
	if (smi->owner)
		event.values[VALUE_TGID] = smi->owner->identity.event.tgid;
	else if (event.event.detail != SIGHT_FAULTING_GPU)
		event.values[VALUE_TGID] = driver_tgid_of(decoder, event.values[VALUE_TGID]);
	decoder_count_lost(decoder, "smi", event.values[VALUE_TGID] == UNKNOWN_TGID);
	decoder_feed(decoder, &event.event);
}

static bool was_full(size_t bytes)
{
	return SMALL_BUFFER_BYTES - bytes < LINE_BYTES_MAX ||
	       LARGE_BUFFER_BYTES - bytes < LINE_BYTES_MAX;
}

static void read_stream(struct smi *smi, struct decoder *decoder, struct stream *stream)
{
	char buffer[LARGE_BUFFER_BYTES], *line, *end;
	ssize_t length = read(stream->fd, buffer, sizeof(buffer));
	GString *text = stream->text;

	if (length <= 0)
		return;
	decoder_count_lost(decoder, "smi", was_full(length));
	/* A line can have a NUL inside. */
	g_string_append_len(text, buffer, length);
	for (line = text->str; (end = memchr(line, '\n', text->str + text->len - line));
	     line = end + 1) {
		*end = '\0';
		feed_line(smi, decoder, stream->gpu, line);
	}
	g_string_erase(text, 0, text->len > 2 * sizeof(buffer) ? -1 : line - text->str);
}

void smi_read(struct smi *smi, struct decoder *decoder)
{
	for (u32 i = 0; i < smi->streams->len; i++)
		read_stream(smi, decoder, &g_array_index(smi->streams, struct stream, i));
}
