# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Read after the Makefile, this builds against glibc 2.28 and the libraries that scripts/fetch gets.

CONDA := $(CACHE)/portable/conda
SYSROOT := $(CONDA)/x86_64-conda-linux-gnu/sysroot
DEBIAN := $(CACHE)/portable/debian/usr

# Without -B, gcc would take this machine's start files and glibc even so.
override CC := gcc --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -B$(SYSROOT)/lib64
# The sysroot's kernel headers are too old, so Debian's come first.
LIBRARY_INCLUDES := $(addprefix -isystem $(DEBIAN)/,include include/x86_64-linux-gnu \
	include/glib-2.0 include/json-c include/traceevent lib/x86_64-linux-gnu/glib-2.0/include) \
	-idirafter $(CONDA)/include

# The self-test loads the site's ROCm, which must get the site's libelf, zlib and so on. So the
# archives' symbols are hidden, and the path is a DT_RUNPATH, which serves only the program itself.
override LDFLAGS += -L$(DEBIAN)/lib/x86_64-linux-gnu -L$(CONDA)/lib \
	-Wl,-rpath-link,$(SYSROOT)/lib64:$(CONDA)/lib -Wl,--exclude-libs,ALL \
	-Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../lib/gputrace'
# What the archives of glib and elfutils need in turn
override LDLIBS += -lpcre2-8 -llzma -lbz2
DAEMON_LIBS := $(DAEMON_LIBS:-lsystemd=-l:libsystemd.so.0)

$(BUILD)/gputrace $(BUILD)/gputraced: $(BUILD)/scripts/package/glibc_gaps.o
# New libraries in the cache are linked in.
$(BUILD)/scripts/package/glibc_gaps.o: $(CACHE)/portable/.complete
