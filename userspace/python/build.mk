# SPDX-License-Identifier: MIT
#
# `make python` builds the package in $(O)/python, for use with PYTHONPATH, and reuses the
# library's objects.  pip and `make wheel` compile everything again, through setup.py.

PYTHON ?= python3

PYTHON_OBJS    := $(call objects,$(wildcard userspace/python/native/*.c))
PYTHON_EXPORTS := userspace/python/native/exports.map
PYTHON_FILES   := $(patsubst userspace/%,$(O)/%,$(wildcard userspace/python/libbpe/*.py* \
			userspace/python/libbpe/*/*.py)) \
		  $(O)/python/libbpe/py.typed
PYTHON_INCLUDE  = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

$(PYTHON_OBJS): BPE_CPPFLAGS = -Iuserspace -Iuserspace/lib/include -isystem $(PYTHON_INCLUDE)

$(O)/python/libbpe/_native.abi3.so: $(PYTHON_OBJS) $(LIBBPE_A) $(PYTHON_EXPORTS)
	$(LINK) -shared -Wl,--version-script,$(PYTHON_EXPORTS) $(PYTHON_OBJS) $(LIBBPE_A) \
		$(LIBBPE_LIBS)

$(PYTHON_FILES): $(O)/%: userspace/%
	install -D -m 644 $< $@

.PHONY: python wheel
python: $(O)/python/libbpe/_native.abi3.so $(PYTHON_FILES)

WHEEL_WORK := $(O)/wheel-work

# setup.py links the libraries statically and adds their licences.  auditwheel checks the result
# and gives it a manylinux tag.  With no patcher, it fails if a shared library would be needed,
# other than those that the plug-in takes from pyarrow.
wheel:
	rm -rf $(O)/wheel $(WHEEL_WORK)
	$(PYTHON) -m venv $(WHEEL_WORK)/venv
	$(WHEEL_WORK)/venv/bin/pip install -q 'auditwheel>=6.8'
	CC="$(CC)" $(WHEEL_WORK)/venv/bin/pip wheel -w $(WHEEL_WORK) ./userspace/python
	$(WHEEL_WORK)/venv/bin/auditwheel repair --patcher none --exclude 'libarrow.so.*' \
		--exclude 'libparquet.so.*' -w $(O)/wheel $(WHEEL_WORK)/*.whl
