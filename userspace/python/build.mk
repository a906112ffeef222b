# SPDX-License-Identifier: MIT
#
# `make python` puts the package in $(O)/python, for PYTHONPATH, from the objects
# that are there already.  pip and `make wheel` compile through packaging/.

PYTHON ?= python3

PYTHON_OBJS    := $(call objects,$(wildcard userspace/python/native/*.c))
PYTHON_EXPORTS := userspace/python/native/exports.map
PYTHON_FILES   := $(patsubst userspace/%,$(O)/%,$(wildcard userspace/python/libbpe/*.py*)) \
		  $(O)/python/libbpe/py.typed
PYTHON_INCLUDE  = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

$(PYTHON_OBJS): BPE_CPPFLAGS = -Iuserspace/lib/include -isystem $(PYTHON_INCLUDE)

$(O)/python/libbpe/_native.abi3.so: $(PYTHON_OBJS) $(LIBBPE_A) $(PYTHON_EXPORTS)
	$(LINK) -shared -Wl,--version-script,$(PYTHON_EXPORTS) $(PYTHON_OBJS) $(LIBBPE_A) \
		$(LIBBPE_LIBS)

$(PYTHON_FILES): $(O)/%: userspace/%
	install -D -m 644 $< $@

.PHONY: python wheel
python: $(O)/python/libbpe/_native.abi3.so $(PYTHON_FILES)

wheel:
	rm -rf $(O)/wheel
	CC="$(CC)" $(PYTHON) -B userspace/python/packaging/backend.py $(O)/wheel
