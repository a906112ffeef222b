# SPDX-License-Identifier: MIT

.PHONY: docs
docs:
	@sphinx=$$(selftests/setup --print sphinx) && \
		$$sphinx -q -W -d $(O)/doctrees Documentation $(O)/html

# Sphinx judges only the whole manual, so FILES must name all of it, or nothing.
lint: $(if $(filter Documentation Documentation/,$(or $(FILES),Documentation)),docs)
