// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <zstd.h>

#include "fuzz/framing.h"

static struct blob compress(struct blob raw)
{
	static u8 stored[FRAME_STORED_MAX];
	static ZSTD_CCtx *zstd;
	size_t size;

	zstd = zstd ?: ZSTD_createCCtx();
	size = ZSTD_compressCCtx(zstd, stored, sizeof(stored), raw.data, raw.size, 1);
	g_assert_false(ZSTD_isError(size));
	return (struct blob){ stored, size };
}

void append_frame(GString *trace, struct frame_header header, struct blob raw, u32 flaws)
{
	struct blob payload = flaws & FLAW_PAYLOAD || !raw.size ? raw : compress(raw);
	u8 bytes[FRAME_HEADER_SIZE];

	if (!(flaws & FLAW_RAW_SIZE))
		header.raw_size = raw.size;
	if (!(flaws & FLAW_STORED_SIZE))
		header.stored_size = payload.size;
	if (!(flaws & FLAW_CHECKSUM))
		header.payload_crc = frame_checksum(payload.data, payload.size);
	frame_header_pack(&header, bytes);
	if (!(flaws & FLAW_HEADER))
		g_string_append_len(trace, (char *)bytes, sizeof(bytes));
	g_string_append_len(trace, payload.data, payload.size);
}
