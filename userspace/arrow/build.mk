# SPDX-License-Identifier: MIT
#
# The Arrow plug-in, which lies in lib/bpe with the two libraries of Arrow that it needs.
# `make` builds it if it can, `make arrow` fails if it cannot, and ARROW=no leaves it out.
# See Documentation/install.rst.

ARROW    ?= $(if $(CROSS_COMPILE),no,auto)
CXXFLAGS ?= $(filter -O%,$(CFLAGS))

ARROW_DIR    := $(O)/arrow
ARROW_STAMP  := $(ARROW_DIR)/unpacked
ARROW_PLUGIN := $(O)/lib/bpe/bpe-arrow.so
ARROW_FILES  := $(sort $(wildcard userspace/arrow/*.cc))
ARROW_OBJ    := $(O)/obj/userspace/arrow/UnifiedSource.o
ARROW_FLAGS  := -std=c++20 -Wall -Wextra -Werror -fPIC -fvisibility=hidden -DNDEBUG \
		-Iuserspace -isystem $(ARROW_DIR)/include
ifneq ($(SANITIZE),)
# The check of vptrs opens a pipe, which a sandbox forbids.  Optimizing would double the build time.
ARROW_FLAGS  += $(filter -fsan% -fno-san%,$(BPE_CFLAGS)) -fno-sanitize=vptr
CXXFLAGS     := -O0 -g1
endif

$(ARROW_STAMP): userspace/arrow/requirements.txt
	python3 -B userspace/arrow/fetch.py $(ARROW_DIR) $(ARROW_WHEEL)
	touch $@

# Arrow's headers take most of the compiler's time, so the files are compiled as one.  Clang's
# analyzer looks into the files that are included by a file of this name.
$(ARROW_OBJ:.o=.cc): $(ARROW_FILES) userspace/arrow/build.mk
	mkdir -p $(@D) && printf '#include "%s" // NOLINT\n' $(ARROW_FILES:userspace/%=%) >$@

$(ARROW_OBJ): $(ARROW_OBJ:.o=.cc) $(ARROW_STAMP)
	$(CXX) $(CPPFLAGS) $(ARROW_FLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

$(ARROW_PLUGIN): $(ARROW_OBJ) userspace/arrow/exports.map
	mkdir -p $(@D) && rm -f $(@D)/lib*.so.* && cp -l $(ARROW_DIR)/lib*.so.* $(@D)
	$(CXX) $(CXXFLAGS) $(BPE_LDFLAGS) $(LDFLAGS) -shared -o $@ $(ARROW_OBJ) $(@D)/lib*.so.* \
		-Wl,-z,defs,-rpath,'$$ORIGIN',--version-script,userspace/arrow/exports.map

.PHONY: arrow try-arrow install-arrow
arrow: $(ARROW_PLUGIN)

try-arrow:
	@if command -v $(firstword $(CXX)) >/dev/null && $(MAKE) -s $(ARROW_STAMP); then \
		$(MAKE) --no-print-directory arrow; \
	else \
		echo "Building without the Arrow plug-in, which reads Parquet, Arrow and CSV." \
		     "It needs g++, python3-pip and a network; ARROW=no skips this step." >&2; \
	fi

install-arrow: $(ARROW_PLUGIN)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/bpe $(<D)/*.so*
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/bpe-arrow/arrow $(ARROW_DIR)/*.txt

# This is expanded late, so that a recipe sees what try-arrow has done.
HAVE_ARROW = $(and $(filter-out no,$(ARROW)),$(shell ls $(ARROW_STAMP) 2>/dev/null))

ALL     += $(if $(HAVE_ARROW),$(ARROW_PLUGIN),$(if $(filter-out no,$(ARROW)),try-arrow))
INSTALL += $(if $(HAVE_ARROW),install-arrow)
