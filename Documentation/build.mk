# SPDX-License-Identifier: MIT

.PHONY: docs
docs:
	@sphinx=$$(selftests/setup --print sphinx) && \
		$$sphinx -q -W -d $(O)/doctrees Documentation $(O)/html
