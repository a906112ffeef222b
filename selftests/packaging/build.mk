# SPDX-License-Identifier: MIT

.PHONY: test-packages
test-packages:
	@selftests/setup build-packages vm-packages venv
	@$(MAKE) --no-print-directory deb
	@BPE_BUILD=$(abspath $(O)) BPE_DEBS=$(abspath $(DEB_DIR)) PYTHONPATH=$(CURDIR)/selftests \
		"$$(selftests/setup --print python)" -m pytest -v -p no:cacheprovider \
		selftests/packaging/guest/test_life_cycle.py
