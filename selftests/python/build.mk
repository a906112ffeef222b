# SPDX-License-Identifier: MIT

.PHONY: test-python
test-python:
	@selftests/setup build-packages test-packages vm-packages
	@$(MAKE) -s wheel PYTHON=/usr/bin/python3
	@BPE_BUILD=$(abspath $(O)) PYTHONPATH=$(CURDIR)/selftests \
		"$$(selftests/setup --print pipelines)" -m pytest -p no:cacheprovider \
		--confcutdir selftests/python/slow selftests/python/slow $(if $(ONLY),-k "$(ONLY)")
