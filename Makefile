# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo bpftool)
CFLAGS ?= -O2 -g

LIBRARIES := glib-2.0 json-c libbpf libcbor libdw libelf libtraceevent libzstd msgpack zlib
# These come with TLS and more, so only the daemon gets them.
DAEMON_LIBRARIES := inih libmicrohttpd libsystemd
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wmissing-prototypes $(if $(WERROR),-Werror)
HARDENING := -fPIE -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LIBRARY_INCLUDES = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) $(DAEMON_LIBRARIES)))
PREPROCESS = -std=gnu11 -D_GNU_SOURCE -Iinclude -Iuser -isystem $(BUILD)/generated \
	$(LIBRARY_INCLUDES) $(CPPFLAGS)
BPF_PREPROCESS = -target bpf -std=gnu11 -D__TARGET_ARCH_x86 -Iinclude \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)
LIBS = $(shell pkg-config --libs $(LIBRARIES)) -liberty -pthread -ldl -lm $(LDLIBS)
DAEMON_LIBS = $(shell pkg-config --libs $(DAEMON_LIBRARIES))
LINK = $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS) -o $@ $^ $(LIBS)

ifndef V
.SILENT:
step = printf '  %-8s%s\n' $(1) $@
endif

CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/cli/*.c))
CORE_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out user/cli/% user/agent/% user/daemon/%,$(wildcard user/*/*.c)))
DAEMON_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %/main.c,$(wildcard user/daemon/*.c)))
AGENT_OBJECTS := $(patsubst %,$(BUILD)/%.o,$(basename $(wildcard user/agent/*.[cS])))
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*.bpf.c))
SKELETONS := $(BUILD)/generated/gputrace.skel.h $(BUILD)/generated/hook.skel.h

.PHONY: all deps clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

AGENT := $(BUILD)/libgputrace-agent.so

all: $(BUILD)/gputrace $(BUILD)/gputraced $(AGENT)

$(BUILD)/gputrace: $(CLI_OBJECTS) $(BUILD)/libgputrace.a
	$(call step,LINK)
	$(LINK)

$(BUILD)/gputraced: $(BUILD)/user/daemon/main.o $(BUILD)/libdaemon.a $(BUILD)/libgputrace.a
	$(call step,LINK)
	$(LINK) $(DAEMON_LIBS)

$(BUILD)/libdaemon.a: $(DAEMON_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

# It runs inside other programs, which have no sanitizer's library, and it outlives their runtime.
AGENT_CFLAGS = $(filter-out -fsanitize% -fno-sanitize%,$(CFLAGS)) -fPIC -fvisibility=hidden

$(AGENT_OBJECTS): private OBJECT_CFLAGS = $(AGENT_CFLAGS)

$(AGENT): $(AGENT_OBJECTS)
	$(call step,LINK)
	$(CC) $(AGENT_CFLAGS) -shared -Wl,-z,relro,-z,now,-z,nodelete,-z,defs,--as-needed -o $@ $^ \
		-ldl -pthread

$(BUILD)/libgputrace.a: $(CORE_OBJECTS) $(BUILD)/generated/version.o
	rm -f $@
	$(AR) rcs $@ $^

define compile
	$(call step,CC)
	mkdir -p $(@D)
	$(CC) $(PREPROCESS) $(WARNINGS) $(HARDENING) $(or $(OBJECT_CFLAGS),$(CFLAGS)) -MD -MP -c -o $@ $<
endef

$(BUILD)/%.o: %.c
	$(compile)

$(BUILD)/%.o: %.S
	$(compile)

$(BUILD)/generated/version.o: $(BUILD)/generated/version.c
	$(compile)

$(BUILD)/generated/version.c: FORCE
	mkdir -p $(@D)
	line="const char build_identity[] = \"$$(scripts/version)\";"; \
	[ "$$line" = "$$(cat $@ 2>/dev/null)" ] || echo "$$line" >$@

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call step,BPF)
	mkdir -p $(@D)
	$(CLANG) $(BPF_PREPROCESS) $(WARNINGS) -Wno-missing-prototypes -O2 -g -mcpu=v2 \
		-MD -MP -c -o $@ $<

$(BUILD)/gputrace.bpf.o: $(BPF_OBJECTS)
	$(BPFTOOL) gen object $@ $^

$(BUILD)/hook.bpf.o: $(BUILD)/bpf/hook/hook.bpf.o
	$(BPFTOOL) gen object $@ $^

$(BUILD)/generated/%.skel.h: $(BUILD)/%.bpf.o
	$(call step,SKEL)
	mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(BUILD)/user/capture/bpf.o $(BUILD)/user/capture/hooks.o: $(SKELETONS)

deps:
	scripts/setup build

clean:
	rm -rf $(BUILD)

include scripts/package/install.mk
include scripts/package/package.mk
include tests/build.mk
-include $(wildcard $(BUILD)/bpf/*.d $(BUILD)/bpf/*/*.d $(BUILD)/user/*/*.d $(BUILD)/tests/*/*.d)
