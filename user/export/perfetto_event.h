/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Writing one of Perfetto's track events, and its annotations. */
#ifndef GPUTRACE_EXPORT_PERFETTO_EVENT_H
#define GPUTRACE_EXPORT_PERFETTO_EVENT_H

#include "export/caption.h"
#include "export/hex.h"
#include "export/perfetto_proto.h"

/* Nothing else may be written until pf_end(), so tracks and strings must exist by now. */
static __always_inline struct pf_packet begin_event(struct outfile *output, enum pf_event_type type,
						    u64 track, u64 time)
{
	struct pf_packet packet = pf_begin(output);

	packet.at = pb_varint(packet.at, PF_PACKET_TIMESTAMP, time);
	packet.at = pb_varint(packet.at, PF_PACKET_SEQUENCE_FLAGS, PF_NEEDS_STATE);
	pf_begin_message(&packet, PF_PACKET_TRACK_EVENT);
	packet.at = pb_varint(packet.at, PF_EVENT_TYPE, type);
	packet.at = pb_varint(packet.at, PF_EVENT_TRACK_UUID, track);
	return packet;
}

static __always_inline u8 *put_title(u8 *at, u32 category, u32 title)
{
	return pb_varint(pb_varint(at, PF_EVENT_CATEGORY_IID, category), PF_EVENT_NAME_IID, title);
}

static __always_inline void end_slice(struct outfile *output, u64 track, u64 time)
{
	struct pf_packet packet = begin_event(output, PF_SLICE_END, track, time);

	pf_end(output, &packet);
}

static __always_inline u8 *put_value(u8 *at, enum key key, u32 field, u64 value)
{
	u8 *annotation = pb_begin(at, PF_EVENT_ANNOTATION);

	at = pb_varint(annotation, PF_ANNOTATION_NAME_IID, key);
	return pb_end(annotation, pb_varint(at, field, value));
}

static __always_inline u8 *put_nonzero(u8 *at, enum key key, u64 value)
{
	return value ? put_value(at, key, PF_ANNOTATION_UINT, value) : at;
}

static inline u8 *put_annotation(u8 *at, const struct annotation *annotation)
{
	u8 *message = pb_begin(at, PF_EVENT_ANNOTATION);

	at = pb_varint(message, PF_ANNOTATION_NAME_IID, annotation->key);
	if (annotation->kind == ANNOTATION_NUMBER)
		return pb_end(message, pb_varint(at, PF_ANNOTATION_UINT, annotation->number));
	if (annotation->kind == ANNOTATION_TEXT)
		return pb_end(message, pb_string(at, PF_ANNOTATION_STRING, annotation->text));
	/* As text, because the viewer cuts a pointer to 32 bits. */
	at = pb_begin(at, PF_ANNOTATION_STRING);
	return pb_end(message, pb_end(at, put_hex(at, annotation->number)));
}

#endif
