// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <ini.h>
#include <stdio.h>

#include "daemon/config_file.h"
#include "daemon/config_keys.h"
#include "util/log.h"

#define SECTION	       "gputraced"
#define UTF8_BOM       "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define FILE_BYTES_MAX (256 * KiB)

struct reading {
	const char *path;
	struct config *config;
	char **lines;
	int line;    /* the current one, counted from 1 */
	char *value; /* the rest of it, after the key */
	int set_on[CONFIG_KEYS];
	int err;
};

static int read_start(const char *path, char *bytes, size_t *size)
{
	FILE *file = fopen(path, "re");
	int err;

	if (!file)
		return -errno;
	*size = fread(bytes, 1, *size, file);
	err = ferror(file) ? -errno : 0;
	fclose(file);
	return err;
}

static int load_text(const char *path, bool may_be_absent, char **text)
{
	size_t size = FILE_BYTES_MAX + 1;
	g_autofree char *bytes = g_malloc0(size);
	int err = read_start(path, bytes, &size);

	if (err == -ENOENT && may_be_absent)
		return 0;
	if (err)
		return log_error(err, "cannot read %s: %s; name a readable file with --config",
				 path, g_strerror(-err));
	if (size > FILE_BYTES_MAX)
		return log_error(-EFBIG,
				 "%s is over 256 KiB; name a file of settings with --config", path);
	if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff"))
		*text = g_convert(bytes, size, "UTF-8", "UTF-16", NULL, &size, NULL);
	else
		*text = g_steal_pointer(&bytes);
	if (!*text || strlen(*text) != size)
		return log_error(-EILSEQ, "%s is not text in UTF-8 or UTF-16; save it as UTF-8",
				 path);
	return 0;
}

static char **split_lines(const char *text)
{
	g_autoptr(GString) plain = g_string_new(text);

	g_string_replace(plain, UTF8_BOM, "", 0);
	/* It comes with lines pasted from a web page, and no message could show it. */
	g_string_replace(plain, NO_BREAK_SPACE, " ", 0);
	return g_regex_split_simple("\r*\n|\r", plain->str, G_REGEX_RAW, 0);
}

static bool starts_comment(char c)
{
	return c == '#' || c == ';';
}

/* inih would pass over that text in silence. */
static bool has_text_after_section(const char *line)
{
	const char *rest = *line == '[' ? strchr(line, ']') : NULL;

	if (!rest)
		return false;
	rest += 1 + strspn(rest + 1, " \t");
	return *rest && !starts_comment(*rest);
}

/*
 * inih cuts lines at 200 bytes, knows no quotes, and takes an indented line for more of the last
 * value. So it gets each line unindented, and only as far as the value.
 */
static char *next_line(char *buffer, int size, void *context)
{
	struct reading *reading = context;
	char *line = reading->lines[reading->line];
	g_autofree char *name = NULL;
	size_t head;

	if (!line || reading->err)
		return NULL;
	reading->line++;
	g_strstrip(line);
	head = strcspn(line, has_text_after_section(line) ? "]" : "=:");
	reading->value = line + head + !!line[head];
	name = g_strchomp(g_strndup(line, head));
	g_snprintf(buffer, size, "%s%s", name, line[head] ? "=" : "");
	return buffer;
}

/* Takes off quotes and a comment, in place. NULL if the quotes do not enclose the value. */
static char *bare_value(char *text)
{
	char *end = text;

	if (*text == '"' || *text == '\'') {
		end = strchr(text + 1, *text);
		if (!end)
			return NULL;
		*end++ = '\0';
		return !*g_strchug(end) || starts_comment(*end) ? text + 1 : NULL;
	}
	while (*end && !(starts_comment(*end) && (end == text || g_ascii_isspace(end[-1]))))
		end++;
	*end = '\0';
	return g_strchomp(text);
}

__printf(3, 4) static int refuse(const struct reading *reading, const char *name,
				 const char *format, ...)
{
	g_autofree char *reason = NULL;
	va_list args;

	va_start(args, format);
	reason = g_strdup_vprintf(format, args);
	va_end(args);
	return log_error(-EINVAL, "%s:%d: %.60s: %s", reading->path, reading->line, name, reason);
}

static int set_key(struct reading *reading, const char *section, const char *name)
{
	const struct config_key *key = config_key_find(name);
	g_autofree char *title = g_strstrip(g_strdup(section));
	const char *value = bare_value(g_strchug(reading->value)), *wanted;

	if (*title && g_ascii_strcasecmp(title, SECTION))
		return refuse(reading, name,
			      "[%s] is not a section of this file; put the key under [" SECTION "]",
			      title);
	if (!key)
		return refuse(reading, name, "there is no such key; 'gputraced --help' lists them");
	if (reading->set_on[key - config_keys])
		return refuse(reading, name, "line %d has set it already; remove one of the two",
			      reading->set_on[key - config_keys]);
	reading->set_on[key - config_keys] = reading->line;
	if (!value)
		return refuse(reading, name,
			      "the quotes do not enclose the value; put one at each end, or none");
	/* A service's working directory is nobody's choice. */
	if (config_key_is_path(key) && *value && !g_path_is_absolute(value))
		return refuse(reading, name, "'%.200s' is not an absolute path; start it with /",
			      value);
	wanted = config_key_set(key, reading->config, value);
	return wanted ? refuse(reading, name, "'%.200s' is not valid; give %s", value, wanted) : 0;
}

static int take_key(void *context, const char *section, const char *name, const char *no_value)
{
	struct reading *reading = context;

	reading->err = set_key(reading, section, name);
	return true;
}

int config_file_read(const char *path, bool may_be_absent, struct config *config)
{
	struct reading reading = { .path = path, .config = config };
	g_autofree char *text = NULL;
	g_auto(GStrv) lines = NULL;
	int bad_line, err = load_text(path, may_be_absent, &text);

	if (err || !text)
		return err;
	lines = split_lines(text);
	reading.lines = lines;
	bad_line = ini_parse_stream(next_line, &reading, take_key, &reading);
	if (bad_line <= 0)
		return reading.err ?: bad_line ? -ENOMEM : 0;
	reading.line = bad_line;
	return refuse(&reading, lines[bad_line - 1],
		      "this is not a setting; write KEY = VALUE or [" SECTION
		      "], or start a comment with #");
}
